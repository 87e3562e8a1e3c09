// The chosen topic's top documents. One opens to its whole text, in which the topic's words are marked.

const OPENING_LENGTH = 400;
const LONG_CELL = 80;
const MOST_MARKS = 2000;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const openRanks = () => state.open.split("-").filter(Boolean).map(Number);

// Matches the topic's top words, and as its first group those that were searched for.
function wordPattern() {
  const spelled = (word) => {
    const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/[ _]/g, "[ _]");
    return UNSPACED.test(word) ? escaped : `(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`;
  };
  const anyOf = (words) => words.filter(Boolean).sort((a, b) => b.length - a.length).map(spelled).join("|") || "(?!)";
  const own = data.fields.flatMap((field) => ranked(field, chosen(), Number(state.weight)));
  return new RegExp(`(${anyOf(found?.words ?? [])})|${anyOf(own.map(({ word }) => word))}`, "giu");
}

function addMarked(parent, text, pattern) {
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    if (parent.childElementCount >= MOST_MARKS) break;
    parent.append(text.slice(done, match.index));
    add(parent, "mark", match[1] ? { class: "found" } : {}, match[0]);
    done = match.index + match[0].length;
  }
  parent.append(text.slice(done));
}

function addSummary(details, item, share) {
  const summary = add(details, "summary");
  add(add(summary, "b", { class: "id" }), "bdi", {}, item.id);
  add(summary, "span", { class: "share", title: "This topic's share of the document" }, percent(share));
  item.cells.forEach((text, at) => {
    if (!text) return;
    const cell = add(summary, "span", { class: text.length > LONG_CELL || at >= 8 ? "cell long" : "cell" });
    add(cell, "span", { dir: "auto" }, data.documents.columns[at]);
    cell.append(" ", add(cell, "span", { dir: "auto" }, text));
    summary.append(" ");
  });
  add(summary, "span", { class: "opening", dir: "auto" }, item.text.slice(0, OPENING_LENGTH));
  return summary;
}

function addWhole(details, item) {
  addMarked(add(details, "p", { class: "text", dir: "auto" }), item.text, wordPattern());
  if (item.cut) add(details, "p", { class: "alert" }, `Cut here to keep the page small: ${counted(item.cut, "more character")}.`);
  const mix = add(details, "p", { class: "note mix" }, `${counted(item.tokens, "token")} counted. `);
  for (const [k, share] of item.mix) addTopicChip(mix, k, percent(share));
}

function drawDocuments() {
  const parent = emptied("top-documents");
  data.documents.topics[chosen()].forEach(([place, share], rank) => {
    addSummary(add(parent, "details", { class: "document" }), data.documents.items[place], share).onclick = (event) => {
      event.preventDefault();
      const others = openRanks().filter((other) => other !== rank);
      change({ open: (event.currentTarget.parentElement.open ? others : [...others, rank]).join("-") });
    };
  });
  if (!parent.children.length) add(parent, "p", {}, "No document has a word that the model knows.");
}

function openDocuments() {
  data.documents.topics[chosen()].forEach(([place], rank) => {
    const details = byId("top-documents").children[rank];
    while (details.children.length > 1) details.lastChild.remove();
    details.open = openRanks().includes(rank);
    if (details.open) addWhole(details, data.documents.items[place]);
  });
}

declare("open", "", (text) => /^\d+(-\d+)*$/.test(text));
if (data.documents) {
  watch(["topic"], drawDocuments);
  watch(["topic", "open", "weight", "search"], openDocuments);
}
