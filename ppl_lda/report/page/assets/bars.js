// Labelled rows on one scale: bars, or points with intervals.

// A scale that ends where the values do, unless zero would then be its only tick.
function barScale(values) {
  const [low, high] = extent([0, ...values]);
  const round = scale(low, high, { most: 4 });
  const ticks = round.ticks.filter(([value]) => value >= low && value <= high);
  return ticks.length < 2 ? round : { ticks, place: (value) => (value - low) / (high - low) };
}

// A row has a `label` and a `value`. It may have `low` and `high`, an `overall` value to draw beneath its own, a
// `figure` to print in place of the value, and `attributes`, which make its label a button.
// The scale also covers `range`. Rows that are `inOneUnit` are printed to the same decimals.
function drawBars(parent, rows, axisTitle, { range = [], inOneUnit = false } = {}) {
  const values = rows.flatMap(({ value, low, high, overall }) => [value, low, high, overall]);
  const { ticks, place } = barScale([...values, ...range]);
  const [, largest] = extent(values.map(Math.abs));
  const spelled = (number) => figure(number, inOneUnit ? largest : number);
  const span = (from, to) => `left: ${100 * place(Math.min(from, to))}%; width: ${100 * Math.abs(place(to) - place(from))}%`;
  const chart = add(parent, "div", { class: "bars" });

  for (const { label, value, low, high, overall, attributes, ...row } of rows) {
    const line = add(chart, "div", { class: row.isFound ? "row found" : "row" });
    add(line, attributes ? "button" : "span", { class: "label", dir: "auto", ...attributes }, label);
    const track = add(line, "span", { class: "track" });
    const hasInterval = Number.isFinite(low) && Number.isFinite(high);
    add(track, "i", { class: "zero", style: `left: ${100 * place(0)}%` });
    if (hasInterval) {
      add(track, "i", { class: "interval", style: span(low, high) });
      add(track, "i", { class: "point", style: `left: ${100 * place(value)}%` });
    } else {
      add(track, "i", { class: "bar", style: span(0, value) });
    }
    if (overall) add(track, "i", { class: "overall", style: span(0, overall) });
    line.title = `${label}: ${figure(value)}`;
    const figures = add(line, "span", { class: "figure" }, row.figure ?? spelled(value));
    if (hasInterval) add(figures, "small", {}, `${spelled(low)} to ${spelled(high)}`);
  }

  const axis = add(chart, "div", { class: "axis" });
  const ruler = add(axis, "div", { class: "ticks" });
  for (const [value, text] of ticks) add(ruler, "span", { style: `left: ${100 * place(value)}%` }, text);
  add(axis, "div", { class: "axis-title" }, axisTitle);
}
