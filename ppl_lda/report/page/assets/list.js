// The list of topics, and moving through it with the keyboard.

const ORDERS = { share: bySize, number: topicNumbers };
if (data.reliability) ORDERS.reliability = [...bySize].sort((a, b) => data.reliability[b] - data.reliability[a]);

const listed = () => found?.topics ?? ORDERS[state.order];
const listButton = (k) => byId("topics").querySelector(`[data-topic="${k}"]`);

function drawList() {
  const list = emptied("topics");
  const shareOf = (k) => (found ? found.parts.get(k) : data.sizes[k]);
  const [, largest] = extent(listed().map(shareOf));
  for (const k of listed()) {
    const button = add(list, "button", { "data-topic": k, style: `--size: ${(100 * (shareOf(k) ?? 0)) / (largest || 1)}%` });
    add(button, "b", {}, k);
    const label = add(button, "span", { dir: "auto" });
    if (data.names[k]) add(label, "span", { class: "name" }, data.names[k]);
    add(label, "span", { class: "words" }, firstWords[k].join(", "));
    const figures = add(button, "span", { class: "figures" });
    if (shareOf(k) !== undefined) add(figures, "span", { class: "share" }, percent(shareOf(k)));
    if (data.reliability && !found) add(figures, "span", { class: "reliability" }, `recurs ${Math.round(100 * data.reliability[k])}%`);
  }
  byId("order").hidden = found !== null;
}

// The list is one stop for the Tab key, and scrolls to the chosen topic without moving the page.
function followChosen() {
  const list = byId("topics");
  const button = listButton(chosen());
  for (const other of list.children) other.tabIndex = other === (button ?? list.firstChild) ? 0 : -1;
  byId("previous").disabled = neighbour(-1) === undefined;
  byId("next").disabled = neighbour(1) === undefined;
  if (!button) {
    list.scrollTop = 0;
    return;
  }
  const frame = list.getBoundingClientRect();
  const box = button.getBoundingClientRect();
  // At the top of the page, the list's end lies below the window's.
  const bottom = frame.top < innerHeight - box.height ? Math.min(frame.bottom, innerHeight) : frame.bottom;
  if (box.top < frame.top) list.scrollTop -= frame.top - box.top;
  else if (box.bottom > bottom) list.scrollTop += box.bottom - bottom + 1;
}

const neighbour = (step) => listed()[listed().indexOf(chosen()) + step];

function walkTo(k) {
  if (k === undefined) return;
  choose(k, { keepsList: true });
  listButton(k).focus({ preventScroll: true });
  listButton(k).scrollIntoView({ block: "nearest" });
}

byId("topics").onkeydown = (event) => {
  const at = listed().indexOf(Number(event.target.dataset.topic));
  const places = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: listed().length - 1 };
  if (!(event.key in places) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  walkTo(listed()[places[event.key]]);
};

byId("search").onkeydown = (event) => {
  if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  walkTo(listed()[0]);
};

byId("previous").onclick = () => choose(neighbour(-1));
byId("next").onclick = () => choose(neighbour(1));
byId("to-list").onclick = () => {
  byId("layout").scrollIntoView();
  listButton(chosen())?.focus({ preventScroll: true });
};

declare("order", "share", (name) => Object.hasOwn(ORDERS, name));
bind(byId("order"), "order");
watch(["search", "order"], drawList);
watch(["topic", "search", "order"], followChosen);
