// The page's data, and what every part uses to draw it. Text is only ever added as text, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const topicNumbers = [...data.sizes.keys()];

function add(parent, tag, attributes = {}, text = "") {
  const namespace = (tag === "svg" ? byId("map") : parent).namespaceURI;
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function emptied(id) {
  byId(id).replaceChildren();
  return byId(id);
}

function addCard(parent, title, note) {
  const card = add(parent, "section");
  add(card, "h3", { dir: "auto" }, title);
  if (note) add(card, "p", { class: "note" }, note);
  return card;
}

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

// To the decimals that give `like` three digits.
function figure(number, like = number) {
  if (number === null) return "–";
  const decimals = like ? Math.max(0, 2 - Math.floor(Math.log10(Math.abs(like)))) : 0;
  const text = decimals > 6 ? number.toExponential(1) : number.toFixed(decimals);
  return text.replace(/^-/, Number(text) ? "−" : "");
}

// A word of a field is spelled with the field's name before it.
function bare(word) {
  const field = data.fields.find(({ prefix }) => word.startsWith(prefix));
  return word.slice(field.prefix.length);
}

// A topic's words in one field, by relevance (Sievert and Shirley, 2014).
function ranked(field, k, weight) {
  const relevance = ([, own, overall]) => Math.log(own) - (1 - weight) * Math.log(overall);
  const best = [...field.topics[k]].sort((a, b) => relevance(b) - relevance(a)).slice(0, field.shown);
  return best.map(([column, own, overall, part]) => ({ word: bare(data.vocabulary[column]), own, overall, part }));
}

const firstWords = topicNumbers.map((k) => ranked(data.fields[0], k, 1).slice(0, 6).map(({ word }) => word));
const topicLabel = (k) => `${k} ${data.names[k] || firstWords[k].slice(0, 3).join(", ")}`;

function addTopicChip(parent, k, value) {
  const chip = add(parent, "button", { class: "chip", "data-topic": k });
  add(chip, "bdi", {}, topicLabel(k));
  chip.append(`: ${value}`);
}

// Round values that span `low` to `high`, and where a value lies between the first and the last, from 0 to 1.
function scale(low, high, { most = 5, least = 0 } = {}) {
  if (!(high > low)) {
    const margin = Math.abs(low) / 100 || 1;
    return scale(low && low - margin, high + margin, { most, least });
  }
  const rough = Math.max((high - low) / most, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const last = Math.ceil(high / step);
  const values = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const spelled = (value) => (step < 1e-6 && value ? value.toExponential(1) : value.toFixed(value ? decimals : 0)).replace(/^-/, "−");
  return {
    ticks: values.map((value) => [value, spelled(value)]),
    place: (value) => (value / step - first) / (last - first),
  };
}

function extent(values) {
  const known = values.filter(Number.isFinite);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 1];
}
