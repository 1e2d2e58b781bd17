
// A written file has no server. Its filter goes by the same names, and by the words on each task's page.

const wordsOf = (text) => ` ${(text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ")}`;
const MOST_RESULTS = 300;
let tasks;

function describe(card) {
  const [id, names, labels, assignee, status] = JSON.parse(card.dataset.facts.toLowerCase());
  const page = document.getElementById(`task-${id}`);
  const texts = [...card.querySelectorAll(".text"), ...(page?.querySelectorAll(".text") ?? [])];
  const lines = texts.flatMap((text) => text.textContent.split("\n"));
  const title = wordsOf(card.querySelector(".task").textContent);
  return { card, id, names, labels, assignee, status, title, lines, words: title + wordsOf(lines.join(" ")) };
}

// A copy of its card, with the passage that has a word which its title lacks.
function result(task, words) {
  const card = task.card.cloneNode(true);
  card.removeAttribute("id");
  const word = words.find((word) => !task.title.includes(word));
  const line = word && task.lines.find((line) => wordsOf(line).includes(word));
  if (line) {
    const at = Math.max(0, line.toLowerCase().indexOf(word.trim()) - 60);
    const textContent = `${at ? "…" : ""}${line.slice(at, at + 200)}${line.length > at + 200 ? "…" : ""}`;
    card.firstChild.after(Object.assign(document.createElement("p"), { className: "mention", textContent }));
  }
  return card;
}

function filterHere() {
  tasks ??= [...document.querySelectorAll(".column .card")].map(describe);
  const fields = filterFields().map(([name, value]) => [name, value.trim().toLowerCase()]);
  const { q = "", label, assignee, status } = Object.fromEntries(fields);
  const words = wordsOf(q).match(/ \S+/g) ?? [];
  const isNamed = (task) => task.names.includes(q) || (q.length >= 4 && task.id.startsWith(q));
  const has = (text) => (!q || words.length > 0) && words.every((word) => text.includes(word));
  const fits = (task) =>
    (isNamed(task) || has(task.words)) &&
    (!label || task.labels.includes(label)) &&
    (!assignee || task.assignee === assignee) &&
    (!status || task.status === status);
  const rank = (task) => (isNamed(task) ? 0 : 1 + 2 * !has(task.title) + (task.status === "closed"));
  const found = fields.length ? tasks.filter(fits).sort((a, b) => rank(a) - rank(b)) : [];
  document.querySelector(".results").replaceChildren(...found.slice(0, MOST_RESULTS).map((task) => result(task, words)));
  const cut = found.length > MOST_RESULTS ? ` The first ${MOST_RESULTS} are shown: type more to narrow them.` : "";
  const tally = found.length ? `${found.length} found. Enter opens the first.${cut}` : "No task matches.";
  document.getElementById("matches").textContent = fields.length ? tally : "";
  main.classList.toggle("filtered", fields.length > 0);
}

search.addEventListener("input", (event) => {
  if (document.querySelector(".inline:target")) location.hash = "";
  event.target.focus();
  filterHere();
  scrollTo(0, 0);
});

search.addEventListener("submit", (event) => {
  event.preventDefault();
  document.querySelector(".results a.task[href]")?.click();
});

addEventListener("click", (event) => {
  if (!event.target.matches("header a")) return;
  search.reset();
  filterHere();
});

const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) {
  const date = new Date(time.dateTime);
  if (!isNaN(date)) time.textContent = local.format(date);
}
