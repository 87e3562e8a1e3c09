// Lines with bands, on titled axes.

// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];
const PLOT = { left: 76, right: 428, top: 10, bottom: 205 };

// Ticks at the starts of years, or else of months, or else at even times.
function dateScale(low, high) {
  const DAY = 86400e3;
  const days = (high - low) / DAY;
  const months = (time) => 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth();
  const starts = (first, last, step, toTime) => {
    const times = [];
    for (let at = Math.ceil(first / step) * step; at <= last; at += step) times.push(toTime(at));
    return times.filter((time) => time >= low);
  };
  const step = (length, steps) => steps.find((one) => length / one <= 4.5) ?? steps.at(-1);
  let times = [low, (low + high) / 2, high];
  let length = "2000-01-01T00:00".length;
  if (days > 90) {
    const every = step(days / 30.4, [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000]);
    times = starts(months(low), months(high), every, (month) => new Date(0).setUTCFullYear(0, month));
    length = (every < 12 ? "2000-01" : "2000").length;
  } else if (days > 2) {
    times = starts(low / DAY, high / DAY, Math.ceil(days / 3.5), (day) => day * DAY);
    length = "2000-01-01".length;
  }
  const spelled = (time) => new Date(time).toISOString().slice(0, length).replace("T", " ");
  return { ticks: times.map((time) => [time, spelled(time)]), place: (time) => (time - low) / (high - low || 1) };
}

// A curve has a `label`, and `points` of x, y and, for a band, its low and high ends.
function drawCurves(parent, curves, { xTitle, yTitle, isDate = false, fromZero = false }) {
  const points = curves.flatMap((curve) => curve.points);
  const xs = points.map(([x]) => x);
  const ys = points.flatMap(([, ...values]) => values);
  const least = xs.every(Number.isInteger) ? 1 : 0;
  const xScale = isDate ? dateScale(...extent(xs)) : scale(...extent(xs), { most: 6, least });
  const yScale = scale(...extent(fromZero ? [0, ...ys] : ys));
  const { left, right, top, bottom } = PLOT;
  const toX = (x) => left + (right - left) * xScale.place(x);
  const toY = (y) => bottom - (bottom - top) * yScale.place(y);
  const svg = add(parent, "svg", { class: "curves", viewBox: "0 0 460 248", role: "img", "aria-label": `${yTitle} by ${xTitle}` });

  for (const [y, text] of yScale.ticks) {
    add(svg, "path", { class: "grid", d: `M${left} ${toY(y)}H${right}` });
    add(svg, "text", { class: "y-tick", x: left - 6, y: toY(y), dy: 4, "text-anchor": "end" }, text);
  }
  for (const [x, text] of xScale.ticks) {
    add(svg, "path", { class: "frame", d: `M${toX(x)} ${bottom}v4` });
    add(svg, "text", { class: "x-tick", x: toX(x), y: bottom + 18, "text-anchor": "middle" }, text);
  }
  add(svg, "path", { class: "frame", d: `M${left} ${top}V${bottom}H${right}` });
  const centred = { class: "axis-title", "text-anchor": "middle" };
  add(svg, "text", { ...centred, x: (left + right) / 2, y: bottom + 38 }, xTitle);
  add(svg, "text", { ...centred, transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, yTitle);

  const legend = curves.length > 1 && add(parent, "p", { class: "note legend" });
  curves.forEach(({ label, points }, at) => {
    const style = `color: ${COLOURS[at]}`;
    const group = add(svg, "g", { style });
    const known = points.filter((point) => !point.includes(null)).sort(([a], [b]) => a - b);
    const line = (column) => known.map((point) => `${toX(point[0])},${toY(point[column])}`);
    if (known[0]?.length > 2) add(group, "polygon", { points: [...line(2), ...line(3).reverse()].join(" ") });
    add(group, "polyline", { points: line(1).join(" ") });
    if (known.length <= 20) for (const [x, y] of known) add(group, "circle", { cx: toX(x), cy: toY(y), r: 3 });
    if (legend) {
      add(legend, "i", { style });
      add(legend, "span", { dir: "auto" }, label);
    }
  });
}
