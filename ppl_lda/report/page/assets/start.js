// What any part of the page may ask for, and the first drawing.

document.onclick = ({ target }) => {
  const { topic, word, show } = target.closest("[data-topic], [data-word], [data-show]")?.dataset ?? {};
  if (topic !== undefined) choose(Number(topic));
  if (show !== undefined) byId(show).scrollIntoView();
  if (word !== undefined) {
    change({ search: word }, { isStep: true });
    reveal({ keepsList: true });
  }
  // A button that was drawn anew has lost the focus, and the keyboard would have to start from the top.
  if (!target.isConnected) byId("topics").querySelector('[tabindex="0"]')?.focus({ preventScroll: true });
};

document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
};

function showPlace() {
  reveal();
  document.querySelector(".document[open]")?.scrollIntoView();
}

if (data.training) {
  const { points, axis } = data.training;
  drawCurves(byId("training"), [{ points }], { xTitle: "Pass over the corpus", yTitle: axis });
}
watch(["topic", "search", "order", "open", "weight"], markChosen);
history.scrollRestoration = "manual";
window.onpopstate = () => {
  readAddress();
  showPlace();
};
readAddress();
if (location.hash) showPlace();
