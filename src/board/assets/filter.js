
// The filter. The server does the finding, and the address holds the question, so Back keeps it.

const root = search.getAttribute("action");

search.addEventListener("input", () => {
  const query = new URLSearchParams(filterFields()).toString();
  // The address may lack its last slash. From another page, Back is to return there.
  const go = root.startsWith(location.pathname) ? "replaceState" : "pushState";
  history[go](null, "", query ? `${root}?${query}` : root);
  wanted = refresh().then(() => scrollTo(0, 0));
});

search.addEventListener("submit", async (event) => {
  event.preventDefault();
  await wanted;
  if (filterFields().length) document.querySelector(".results a.task[href]")?.click();
});

// A browser puts back what was typed, which need not be what the address asks for.
function followAddress() {
  const query = new URLSearchParams(location.search);
  for (const field of search.querySelectorAll("input, select")) field.value = query.get(field.name) ?? "";
}

addEventListener("pageshow", (event) => event.persisted && followAddress());
addEventListener("popstate", () => {
  followAddress();
  wanted = refresh();
});
