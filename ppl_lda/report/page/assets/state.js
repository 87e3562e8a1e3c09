// What the reader has chosen. It lives in the address, so that reloading, going back and sending a link all keep it.

const bySize = [...topicNumbers].sort((a, b) => data.sizes[b] - data.sizes[a]);
const settings = {};
const watchers = [];
const state = {};

// A setting is text. One that the address lacks, or has wrong, takes its usual value.
function declare(name, usual, isValid = () => true) {
  settings[name] = { usual, isValid };
}

const isBelow = (n) => (text) => /^(0|[1-9]\d*)$/.test(text) && Number(text) < n;
const chosen = () => Number(state.topic);

// `draw` runs whenever one of these settings changes.
function watch(names, draw) {
  watchers.push({ names, draw });
}

function apply(changes) {
  const changed = Object.keys(changes).filter((name) => changes[name] !== state[name]);
  Object.assign(state, changes);
  for (const { names, draw } of watchers) {
    if (names.some((name) => changed.includes(name))) draw();
  }
  return changed.length > 0;
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const valueOf = (name, { usual, isValid }) => (given.has(name) && isValid(given.get(name)) ? given.get(name) : usual);
  apply(Object.fromEntries(Object.entries(settings).map(([name, setting]) => [name, valueOf(name, setting)])));
}

// A step is something to go back from. Typing and sliding are not.
function change(changes, { isStep = false } = {}) {
  const texts = Object.entries(changes).map(([name, value]) => [name, String(value)]);
  if (!apply(Object.fromEntries(texts))) return;
  const unusual = Object.entries(state).filter(([name, value]) => name === "topic" || value !== settings[name].usual);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(unusual)}`);
}

// Keeps a control and a setting the same.
function bind(control, name) {
  control.oninput = () => change({ [name]: control.value });
  watch([name], () => {
    if (control.value !== state[name]) control.value = state[name];
  });
}

declare("topic", String(bySize[0]), isBelow(topicNumbers.length));
