// Keeps a served page up to date, and moves nothing that the reader is looking at.

const main = document.querySelector("main");
const isServed = main.dataset.tag !== undefined;
const POLL_MS = 1000;
const PATIENCE_MS = 4000;

// Makes `old` like `fresh`. What has not changed is not touched, so it keeps its scroll, its focus
// and its selection.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // Whether a fold is open is up to the reader.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const pairs = pairChildren(old, fresh);
  const kept = new Set(pairs.map(([twin]) => twin));
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const [twin, child] of pairs) {
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin ?? child, next);
    if (twin && !twin.isEqualNode(child)) morph(twin, child);
  }
}

// Each child of `fresh`, after the child of `old` that has its id, or else its kind and position.
function pairChildren(old, fresh) {
  const key = (node) => `${node.nodeName} ${node.id || node.getAttribute?.("class")?.split(" ")[0]}`;
  const waiting = new Map();
  for (const child of [...old.childNodes].reverse()) {
    if (!waiting.has(key(child))) waiting.set(key(child), []);
    waiting.get(key(child)).push(child);
  }
  return [...fresh.childNodes].map((child) => [waiting.get(key(child))?.pop(), child]);
}

// Rows above may come and go. The page scrolls by as much as most of the rows in view have moved.
function holdingStill(change) {
  const top = (row) => row.getBoundingClientRect().top;
  const rows = [...main.querySelectorAll("li, .diff > div > div, h2, h3")].map((row) => [row, top(row)]);
  const inView = rows.filter(([row, y]) => y >= 0 && y < innerHeight && row.offsetParent);
  const wasScrolled = scrollY > 0;
  change();
  const moves = inView.filter(([row]) => row.isConnected).map(([row, y]) => top(row) - y);
  if (wasScrolled && moves.length) scrollBy(0, moves.sort((a, b) => a - b)[moves.length >> 1]);
}

function warn(text) {
  const connection = document.getElementById("connection");
  if (connection.textContent !== text) connection.textContent = text;
}

let asked = 0;

// Asks for this address again. Only the latest question's answer is shown.
async function refresh() {
  const turn = ++asked;
  const slow = setTimeout(warn, PATIENCE_MS, "The server is not answering: this page may be out of date.");
  try {
    const headers = { "If-None-Match": main.dataset.tag };
    const response = await fetch(location.pathname + location.search, { headers });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== asked) return;
    if (response.status !== 304) {
      holdingStill(() => morph(main, page.querySelector("main")));
      document.title = page.title;
    }
    warn("");
  } catch {
    warn("Not connected: this page is out of date.");
  } finally {
    clearTimeout(slow);
  }
}

// The newest refresh that the reader has caused. A poll waits for it, so as not to overtake it.
let wanted = Promise.resolve();

async function follow() {
  await wanted;
  if (!document.hidden) await refresh();
  setTimeout(follow, POLL_MS);
}

if (isServed) {
  setTimeout(follow, POLL_MS);
  document.addEventListener("visibilitychange", () => document.hidden || (wanted = refresh()));
}
