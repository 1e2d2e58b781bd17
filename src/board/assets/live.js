
// Keeps a served page up to date, and moves nothing that the reader is looking at.

const POLL_MS = 1000;
const PATIENCE_MS = 4000;

// Makes `old` like `fresh`. What has not changed is not touched, so it keeps its scroll, its focus
// and its selection. With `isNews`, the reader has asked for nothing, and rows keep their order.
function morph(old, fresh, isNews) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.dataset.pin && fresh.dataset.pin && old.dataset.pin !== fresh.dataset.pin) {
    document.getElementById("moved").hidden = false;
    return;
  }
  // Whether a fold is open is up to the reader.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  let pairs = pairChildren(old, fresh);
  if (isNews && "steady" in old.dataset) pairs = inOldOrder(old, pairs);
  const kept = new Set(pairs.map(([twin]) => twin));
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const [twin, child] of pairs) {
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin ?? child, next);
    if (twin && !twin.isEqualNode(child)) morph(twin, child, isNews);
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

// A new row takes the place that the server gives it, and the others fill the rest as they stood.
function inOldOrder(old, pairs) {
  const byTwin = new Map(pairs.map((pair) => [pair[0], pair]));
  const known = [...old.childNodes].flatMap((child) => (byTwin.has(child) ? [byTwin.get(child)] : [])).values();
  return pairs.map((pair) => (pair[0] ? known.next().value : pair));
}

// Rows above may come and go. The page scrolls by as much as most of the rows in view have moved.
function holdingStill(change) {
  const top = (row) => row.getBoundingClientRect().top;
  const rows = [...main.querySelectorAll("li, .code, h2, h3, h4, .graph")].map((row) => [row, top(row)]);
  const inView = rows.filter(([row, y]) => y >= 0 && y < innerHeight && row.checkVisibility());
  const wasScrolled = scrollY > 0;
  change();
  const moves = inView.filter(([row]) => row.isConnected).map(([row, y]) => top(row) - y);
  // Of rows that have moved apart, the upper ones are those that the reader has got to.
  const upper = moves.slice(0, Math.ceil(moves.length / 3));
  if (wasScrolled && upper.length) scrollBy(0, upper.sort((a, b) => a - b)[upper.length >> 1]);
}

function warn(text) {
  const connection = document.getElementById("connection");
  if (connection.textContent !== text) connection.textContent = text;
  main.classList.toggle("stale", text !== "");
}

let asked = 0;
let shown = location.pathname + location.search;

// Asks for this address again. Only the latest question's answer is shown.
async function refresh() {
  const [turn, address] = [++asked, location.pathname + location.search];
  const slow = setTimeout(warn, PATIENCE_MS, "The server is not answering: this page may be out of date.");
  try {
    const response = await fetch(address, { headers: { "If-None-Match": main.dataset.tag } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== asked) return;
    if (response.status !== 304) {
      holdingStill(() => morph(main, page.querySelector("main"), address === shown));
      document.title = page.title;
    }
    if (!main.querySelector("[data-pin]")) document.getElementById("moved").hidden = true;
    shown = address;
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

setTimeout(follow, POLL_MS);
document.addEventListener("visibilitychange", () => document.hidden || (wanted = refresh()));

addEventListener("click", (event) => {
  if (event.target.matches("[data-more]") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    history.replaceState(null, "", event.target.href);
    wanted = refresh();
  } else if (event.target.matches("#moved a")) {
    event.preventDefault();
    location.reload();
  }
});
