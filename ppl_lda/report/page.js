const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const bySize = [...data.topics.keys()].sort((a, b) => data.topics[b].size - data.topics[a].size);
let chosen = bySize[0];

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function ranked(topic, weight) {
  const relevance = ([, own, overall]) => Math.log(own) - (1 - weight) * Math.log(overall);
  return [...topic.words].sort((a, b) => relevance(b) - relevance(a)).slice(0, data.shown);
}

function show() {
  const topic = data.topics[chosen], weight = byId("weight").valueAsNumber, words = ranked(topic, weight);
  byId("setting").textContent = weight.toFixed(1);
  for (const element of document.querySelectorAll(".number")) element.textContent = chosen;
  for (const element of document.querySelectorAll("[data-topic]")) {
    element.classList.toggle("chosen", Number(element.dataset.topic) === chosen);
  }
  const longest = Math.max(...words.map(([, , overall]) => overall));
  byId("words").replaceChildren();
  for (const [word, own, overall] of words) {
    const row = add(byId("words"), "div", { title: `${word}: ${own.toPrecision(3)} of the topic` });
    add(row, "span", {}, word);
    add(row, "i", { style: `width: ${percent(overall / longest)}; --own: ${percent((topic.size * own) / overall)}` });
  }
  byId("documents").replaceChildren();
  for (const [id, share, text] of topic.documents) {
    const paragraph = add(byId("documents"), "p");
    add(paragraph, "b", {}, `${id} (${percent(share)}) `);
    add(paragraph, "span", { dir: "auto" }, text);
  }
}

function drawTopics() {
  for (const k of bySize) {
    const topic = data.topics[k], relative = topic.size / data.topics[bySize[0]].size;
    const button = add(byId("topics"), "button", { "data-topic": k, style: `--size: ${percent(relative)}` });
    add(button, "b", {}, k);
    add(button, "span", {}, percent(topic.size));
    if (topic.reliability !== null) add(button, "span", { class: "reliability" }, `recurs ${Math.round(100 * topic.reliability)}%`);
    button.append(topic.name && `${topic.name}: `, ranked(topic, 1).slice(0, 6).map(([word]) => word).join(" "));
    const [x, y] = topic.place.map((position) => 130 * position);
    const mark = add(byId("map"), "g", { "data-topic": k, transform: `translate(${x} ${y})` });
    add(mark, "circle", { r: Math.max(2, Math.min(38, 70 * Math.sqrt(topic.size))) });
    add(mark, "text", { "text-anchor": "middle", dy: 4 }, k);
    button.onclick = mark.onclick = () => { chosen = k; show(); };
  }
}

function drawCurve() {
  const values = data.curve.map(([, value]) => value), low = Math.min(...values), high = Math.max(...values);
  const last = data.curve.at(-1)[0], svg = byId("curve");
  const place = ([pass, value]) => [55 + (335 * (pass - 1)) / (last - 1 || 1), 105 - (95 * (value - low)) / (high - low || 1)];
  const [cx, cy] = place(data.curve.at(-1));
  add(svg, "path", { d: "M55 5V110H395", fill: "none", stroke: "#9aa5b1" });
  add(svg, "polyline", { points: data.curve.map(place).join(" "), fill: "none", stroke: "#4a86bd", "stroke-width": 2 });
  add(svg, "circle", { cx, cy, r: 3, fill: "#4a86bd" });
  for (const [x, y, text] of [[50, 14, high.toFixed(3)], [50, 108, low.toFixed(3)], [60, 124, 1], [395, 124, last]]) {
    add(svg, "text", { x, y, "text-anchor": "end" }, text);
  }
}

byId("weight").oninput = show;
drawTopics();
show();
if (data.curve.length) drawCurve();
