// Labelled rows on one scale: bars, or points with intervals.

// A row has a `label` and a `value`. It may have `low` and `high`, an `overall` value to draw beneath its own, a
// `figure` to print in place of the value, and `attributes`, which make its label a button.
function drawBars(parent, rows, axisTitle, range = []) {
  const values = rows.flatMap(({ value, low, high, overall }) => [value, low, high, overall]);
  const { ticks, place } = scale(...extent([0, ...values, ...range]), { most: 4 });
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
    const figures = add(line, "span", { class: "figure" }, row.figure ?? figure(value));
    if (hasInterval) add(figures, "small", {}, `${figure(low)} to ${figure(high)}`);
  }

  const axis = add(chart, "div", { class: "axis" });
  const ruler = add(axis, "div", { class: "ticks" });
  for (const [value, text] of ticks) add(ruler, "span", { style: `left: ${100 * place(value)}%` }, text);
  add(axis, "div", { class: "axis-title" }, axisTitle);
}
