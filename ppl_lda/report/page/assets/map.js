// The map of topics. The list offers the same choices to the keyboard.

function drawMap() {
  const [left, right] = extent(data.map.flatMap(([x, , radius]) => [x - radius - 2, x + radius + 2]));
  const [top, bottom] = extent(data.map.flatMap(([, y, radius]) => [y - radius - 2, y + radius + 2]));
  const width = right - left;
  const svg = byId("map");
  svg.setAttribute("viewBox", `${left} ${top} ${width} ${bottom - top}`);
  // It scrolls before its numbers get too small to read.
  svg.setAttribute("style", `width: 100%; min-width: ${0.8 * width}px; max-width: ${1.15 * width}px`);
  data.map.forEach(([x, y, r], k) => {
    const mark = add(svg, "g", { "data-topic": k, transform: `translate(${x} ${y})` });
    add(mark, "title", {}, topicLabel(k));
    add(mark, "circle", { r });
    add(mark, "text", {}, k);
  });
}

function dimOthers() {
  const kept = new Set(listed());
  for (const mark of byId("map").children) mark.classList.toggle("passed-over", !kept.has(Number(mark.dataset.topic)));
}

function scrollToChosen() {
  const frame = byId("map").parentElement;
  const outer = frame.getBoundingClientRect();
  const inner = byId("map").children[chosen()].getBoundingClientRect();
  if (inner.left < outer.left || inner.right > outer.right) frame.scrollLeft += inner.left - outer.left - outer.width / 2;
  if (inner.top < outer.top || inner.bottom > outer.bottom) frame.scrollTop += inner.top - outer.top - outer.height / 2;
}

function drawCompanions() {
  const parent = emptied("companions");
  const companions = data.companions[chosen()];
  if (companions.length) add(parent, "p", { class: "note" }, "Often in the same documents, with the correlation of their shares:");
  for (const [k, correlation] of companions) addTopicChip(parent, k, correlation.toFixed(2));
}

drawMap();
watch(["topic"], drawCompanions);
watch(["search"], dimOthers);
watch(["topic"], scrollToChosen);
