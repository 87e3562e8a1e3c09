// Effects and readouts: each for the chosen topic, and where it can be, for all the topics side by side.

// A longer list of bars is sorted, since nobody reads it all.
const MOST_IN_ORDER = 12;

const byValue = (a, b) => b.value - a.value;
const ofTopic = (k) => ({ label: topicLabel(k), attributes: { "data-topic": k } });

function drawTable(parent, columns, rows) {
  const table = add(parent, "table");
  if (columns.some(Boolean)) {
    const head = add(table, "tr");
    for (const name of columns) add(head, "th", { dir: "auto" }, name);
  }
  for (const cells of rows) {
    const line = add(table, "tr");
    for (const cell of cells) {
      if (cell.attributes) add(add(line, "td"), "button", cell.attributes, cell.label);
      else add(line, "td", { dir: "auto" }, cell);
    }
  }
}

const DRAWINGS = {
  table(parent, panel, rows) {
    drawTable(parent, panel.columns, rows);
  },

  bars(parent, { labels, topics, axis }, rows) {
    const bars = rows.map(([at, value, low, high]) => ({ ...(labels ? { label: labels[at] } : ofTopic(at)), value, low, high }));
    // A bar by itself is drawn on the scale of all the topics' bars.
    const range = labels?.length === 1 ? extent(topics.flat().flatMap(([, ...values]) => values)) : [];
    drawBars(parent, bars.length > MOST_IN_ORDER ? bars.sort(byValue) : bars, axis, { range, inOneUnit: !labels });
  },

  curves(parent, { labels, along, axis, isDate }, rows) {
    const pointsOf = (curve) => rows.filter(([at]) => at === curve).map(([, ...point]) => point);
    const curves = labels.map((label, curve) => ({ label, points: pointsOf(curve) }));
    drawCurves(parent, curves, { xTitle: along, yTitle: axis, isDate, fromZero: true });
  },
};

function drawPanels() {
  const parent = emptied("panels");
  for (const panel of data.panels.filter(({ topics }) => topics)) {
    const card = addCard(parent, panel.title, panel.note);
    const rows = panel.topics[chosen()];
    if (rows.length) DRAWINGS[panel.kind](add(card, "div", { class: "scrolls" }), panel, rows);
    else add(card, "p", { class: "note" }, "There is nothing for this topic.");
  }
}

// The topics' bars for one of the panel's labels, which the reader picks.
function addComparison(panel, setting) {
  const card = addCard(byId("comparisons"), panel.title, panel.note);
  const select = add(card, "select", { "aria-label": panel.title });
  const frame = add(card, "div", { class: "scrolls" });
  panel.labels.forEach((label, at) => add(select, "option", { value: at }, label));
  select.hidden = !panel.labels.some(Boolean);
  declare(setting, "0", isBelow(panel.labels.length));
  bind(select, setting);
  watch([setting], () => {
    const barsOf = (k) => panel.topics[k].filter(([at]) => at === Number(state[setting]));
    const bars = topicNumbers.flatMap((k) => barsOf(k).map(([, value, low, high]) => ({ ...ofTopic(k), value, low, high })));
    frame.replaceChildren();
    drawBars(frame, bars.sort(byValue), panel.axis, { inOneUnit: true });
    markChosen();
  });
}

function addTable(parent, { title, note }, columns, rows) {
  drawTable(add(addCard(parent, title, note), "div", { class: "scrolls" }), columns, rows);
}

function addShares() {
  const card = addCard(byId("comparisons"), "Shares", "Each topic's share of the tokens.");
  const bars = bySize.map((k) => ({ ...ofTopic(k), value: 100 * data.sizes[k] }));
  drawBars(add(card, "div", { class: "scrolls" }), bars, "Share of the tokens (%)", { inOneUnit: true });
}

data.panels.forEach((panel, at) => {
  if (panel.kind === "plain") {
    addTable(byId("readouts"), panel, panel.columns, panel.rows);
  } else if (panel.kind === "bars" && panel.labels) {
    addComparison(panel, `compare${at}`);
  } else if (panel.kind === "table" && panel.topics.every((rows) => rows.length <= 1)) {
    const rows = topicNumbers.flatMap((k) => panel.topics[k].map((cells) => [ofTopic(k), ...cells]));
    addTable(byId("comparisons"), panel, ["topic", ...panel.columns], rows);
  }
});
addShares();
watch(["topic"], drawPanels);
