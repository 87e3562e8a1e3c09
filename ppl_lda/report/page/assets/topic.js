// The chosen topic: its heading and its words, and bringing it into view.

// In a narrow window the topic lies below the list. Someone who walks the list with the keys needs to see both.
function reveal({ keepsList = false } = {}) {
  const { top } = byId("topic").getBoundingClientRect();
  const isBelowList = getComputedStyle(document.querySelector("aside")).position === "static";
  if (isBelowList) byId(keepsList ? "layout" : "topic").scrollIntoView();
  else if (top < 0 || top > innerHeight / 2) byId("topic").scrollIntoView();
}

function choose(k, how) {
  change({ topic: k, ...(k === chosen() ? {} : { open: "" }) }, { isStep: true });
  reveal(how);
}

function drawHeading() {
  const k = chosen();
  const title = emptied("title");
  title.append(`Topic ${k}`);
  if (data.names[k]) title.append(": ", add(title, "bdi", {}, data.names[k]));
  const recurs = data.reliability ? `; recurs in ${Math.round(100 * data.reliability[k])}% of independent short runs` : "";
  const merges = data.members[k].length > 1 ? `; merges the fitted topics ${data.members[k].join(", ")}` : "";
  byId("facts").textContent = `${percent(data.sizes[k])} of the tokens${recurs}${merges}`;
}

function drawWords() {
  const weight = Number(state.weight);
  const parent = emptied("words");
  byId("setting").textContent = `(λ = ${weight.toFixed(1)})`;
  for (const field of data.fields) {
    if (field.name) add(parent, "h4", { dir: "auto" }, field.name);
    const rows = ranked(field, chosen(), weight).map(({ word, own, overall, part }) => ({
      label: word,
      value: 100 * own,
      overall: 100 * overall,
      figure: `${Math.round(100 * part)}%`,
      isFound: found?.words.includes(word),
      attributes: { "data-word": word },
    }));
    drawBars(parent, rows, "Probability of the word (%)");
  }
}

// Wherever the chosen topic appears: in the list, on the map and among all the topics.
function markChosen() {
  for (const element of document.querySelectorAll("[data-topic]")) {
    const isChosen = element.dataset.topic === state.topic;
    (element.closest(".row, tr") ?? element).classList.toggle("chosen", isChosen);
    element.setAttribute("aria-current", isChosen);
  }
}

declare("weight", "0.6", (text) => /^(0|0\.\d|1|1\.0)$/.test(text));
bind(byId("weight"), "weight");
watch(["topic"], drawHeading);
watch(["topic", "weight", "search"], drawWords);
