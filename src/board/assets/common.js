// What a served page and a written one share.

const main = document.querySelector("main");
const search = document.getElementById("search");
const filterFields = () => [...new FormData(search)].filter(([, value]) => value.trim());
const isTyping = (event) => event.target.matches?.("input, textarea, select");

// A style that lies outside `main`, where no update undoes it.
const newStyle = () => document.head.appendChild(document.createElement("style"));

function clearFilter() {
  for (const field of search.querySelectorAll("input, select")) field.value = "";
  search.q.dispatchEvent(new Event("input", { bubbles: true }));
}

addEventListener("keydown", (event) => {
  if (event.key === "/" && !isTyping(event)) {
    event.preventDefault();
    search.q.focus();
    search.q.select();
  } else if (event.key === "Escape" && !event.defaultPrevented && filterFields().length) {
    clearFilter();
  }
});

// In a plan's picture, fades all but one task, what it waits for, and what waits for it.
const picked = newStyle();

function pick(event) {
  const node = event.target.closest?.(".node");
  if (!node) return picked.replaceChildren();
  const graph = node.closest(".graph");
  const arrows = [...graph.querySelectorAll(".arrow")].map((arrow) => arrow.dataset);
  const kept = [];
  for (const [near, far] of [["from", "to"], ["to", "from"]]) {
    const tasks = new Set([node.dataset.task]);
    for (const task of tasks) {
      kept.push(`[data-task="${task}"]`, `[data-${near}="${task}"]`);
      for (const arrow of arrows) if (arrow[near] === task) tasks.add(arrow[far]);
    }
  }
  picked.textContent = `#${graph.id} :is(.node, .arrow):not(${kept}) { opacity: 0.15 }
    #${graph.id} .arrow:is(${kept}) { stroke-width: 2.5 }`;
}

addEventListener("pointerover", pick);
addEventListener("focusin", pick);

// A picture that is wider than the window opens on its first task.
const opened = new WeakSet();

function openPictures() {
  for (const graph of document.querySelectorAll(".graph:has(> .downward:first-child)")) {
    if (opened.has(graph) || !graph.checkVisibility()) continue;
    opened.add(graph);
    const boxes = [...graph.firstChild.querySelectorAll(".node")].map((node) => node.getBoundingClientRect());
    const [first] = boxes.sort((a, b) => a.top - b.top);
    graph.scrollLeft = first.left - (innerWidth - first.width) / 2;
  }
}

for (const kind of ["DOMContentLoaded", "hashchange", "toggle"]) addEventListener(kind, openPictures, true);
