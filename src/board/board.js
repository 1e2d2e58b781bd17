const filter = document.getElementById("filter");

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const column of document.querySelectorAll(".column")) {
    let count = 0;
    for (const card of column.querySelectorAll(".card")) {
      const text = card.textContent.toLowerCase();
      card.hidden = !words.every((word) => text.includes(word));
      count += !card.hidden;
    }
    column.querySelector(".count").textContent = count;
    const more = column.querySelector("details");
    if (more) more.open = words.length > 0 && count <= 200;
  }
}

filter?.addEventListener("input", applyFilter);
addEventListener("keydown", (event) => {
  if (event.key === "/" && filter && document.activeElement !== filter) {
    event.preventDefault();
    filter.focus();
  }
});

// Swaps in a newer page, and keeps the reader's filter, open folds and focus.
function show(html) {
  const old = document.querySelector("main");
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  const opened = [...old.querySelectorAll("details[open]")].map((fold) => fold.id);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const twins = (main) => [...main.querySelectorAll(focused.tagName)].filter((other) => other.href === focused.href);
  const position = focused && twins(old).indexOf(focused);
  old.replaceWith(fresh);
  if (filter?.value) applyFilter();
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) twins(fresh)[position]?.focus({ preventScroll: true });
}

async function follow(tag) {
  const connection = document.getElementById("connection");
  const started = performance.now();
  try {
    if (!document.hidden) {
      const response = await fetch(location.pathname, { headers: { "If-None-Match": tag } });
      if (response.ok) {
        tag = response.headers.get("ETag");
        show(await response.text());
      }
      connection.textContent = response.status < 400 ? "" : await response.text();
    }
  } catch {
    connection.textContent = "Not connected: this page is out of date.";
  }
  // A slow review is asked for less often, so that the board never keeps a core busy.
  setTimeout(follow, Math.max(1000, 4 * (performance.now() - started)), tag);
}

if (document.querySelector("main[data-live]")) setTimeout(follow, 1000, '""');
