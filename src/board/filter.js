
// The filter. A server does the finding, and the address holds the question, so Back keeps it.

const form = document.querySelector("form");
const root = form.getAttribute("action");
// The address may lack its last slash.
const isOnBoard = !isServed || root.startsWith(location.pathname);
const fields = () => [...new FormData(form)].filter(([, value]) => value.trim());

function askServer() {
  const query = new URLSearchParams(fields()).toString();
  history.replaceState(null, "", query ? `${root}?${query}` : root);
  wanted = refresh().then(() => scrollTo(0, 0));
}

// A written file has no server. It goes by the same names, and by the words on each task's page.
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
let cards;

function describe(card) {
  const [id, names, labels, assignee, status] = JSON.parse(card.dataset.facts);
  const page = document.getElementById(`task-${id}`);
  const texts = [...card.querySelectorAll(".task, .text"), ...(page?.querySelectorAll(".text") ?? [])];
  const words = ` ${wordsOf(texts.map((text) => text.textContent).join(" ")).join(" ")}`;
  return { card, id, names, labels, assignee, status, words };
}

function filterHere() {
  cards ??= [...document.querySelectorAll(".card")].map(describe);
  const { q = "", label, assignee, status } = Object.fromEntries(fields().map(([name, value]) => [name, value.trim()]));
  const words = wordsOf(q);
  const isNamed = (task) => task.names.includes(q) || (q.length >= 4 && task.id.startsWith(q.toLowerCase()));
  const hasWords = (task) => (!q || words.length) && words.every((word) => task.words.includes(` ${word}`));
  const fits = (task) =>
    (isNamed(task) || hasWords(task)) &&
    (!label || task.labels.includes(label)) &&
    (!assignee || task.assignee?.toLowerCase() === assignee.toLowerCase()) &&
    (!status || task.status === status);
  for (const task of cards) {
    task.card.hidden = !fits(task);
    task.card.classList.toggle("named", isNamed(task));
  }
  const isFiltered = fields().length > 0;
  const found = cards.filter((task) => !task.card.hidden).length;
  const tally = found ? `${found} found. Enter opens the first.` : "No task matches.";
  document.getElementById("matches").textContent = isFiltered ? tally : "";
  for (const fold of document.querySelectorAll(".column details")) fold.open = isFiltered;
  main.classList.toggle("filtered", isFiltered);
}

form.addEventListener("input", (event) => {
  if (isServed) return isOnBoard && askServer();
  if (document.querySelector(".inline:target")) location.hash = "";
  event.target.focus();
  filterHere();
  scrollTo(0, 0);
});

form.addEventListener("submit", async (event) => {
  if (!isOnBoard) return;
  event.preventDefault();
  await wanted;
  const link = (card) => document.querySelector(`${card}:not([hidden]) a.task[href]`);
  if (fields().length) (link(".named") ?? link(".card"))?.click();
});

addEventListener("click", (event) => {
  if (isServed && event.target.matches("[data-more]")) {
    event.preventDefault();
    history.replaceState(null, "", event.target.href.split("#")[0]);
    wanted = refresh();
  } else if (!isServed && event.target.matches("header a")) {
    form.reset();
    filterHere();
  }
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !form.contains(document.activeElement)) {
    event.preventDefault();
    form.q.select();
    form.q.focus();
  } else if (event.key === "Escape" && form.contains(document.activeElement)) {
    for (const field of form.querySelectorAll("input, select")) field.value = "";
    form.q.dispatchEvent(new Event("input", { bubbles: true }));
  }
});
