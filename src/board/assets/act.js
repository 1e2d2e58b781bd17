
// Writing. A draft lives outside `main`, and in the tab's storage, so neither news nor a reload loses it.

const composer = document.getElementById("composer");
const marked = newStyle();
const element = (id) => document.getElementById(id);
// What the composer is open for: the key of its draft, what to post, and the words that go with it.
let subject;
// A page that is loaded again opens its composer again, since what that was for may be gone.
const openKey = () => `open ${location.pathname} ${new URLSearchParams(location.search).get("name")}`;
let isSending = false;
let hush;

function tell(text, isFailure) {
  element("outcome").textContent = text;
  element("outcome").className = isFailure ? "bad" : "good";
  clearTimeout(hush);
  if (!isFailure) hush = setTimeout(() => element("outcome").replaceChildren(), 8000);
}

async function send(post, more) {
  if (isSending) return false;
  isSending = composer.text.readOnly = true;
  try {
    const body = `${post}&${new URLSearchParams(more)}`;
    // With no referrer at all, some browsers would not name the origin either.
    const response = await fetch(`${root}act`, { method: "POST", body, referrerPolicy: "strict-origin" });
    tell(await response.text(), !response.ok);
    await (wanted = refresh());
    return response.ok;
  } catch {
    tell("The server has not answered. Try again: nothing is written twice.", true);
    return false;
  } finally {
    isSending = composer.text.readOnly = false;
  }
}

function keep() {
  // The id of the event to be, by which the server knows a second try for what it is.
  subject.event = crypto.randomUUID();
  sessionStorage.setItem(subject.key, composer.text.value);
  sessionStorage.setItem(openKey(), JSON.stringify(subject));
}

function compose(next) {
  // What was typed for a line goes along to another, since the first may have changed meanwhile.
  const carried = subject?.line && next.line && !sessionStorage.getItem(next.key) && composer.text.value;
  if (carried) sessionStorage.removeItem(subject.key);
  subject = next;
  element("composer-title").textContent = subject.title;
  element("quote").textContent = subject.quote;
  element("signature").textContent = `as ${element("writer")?.value ?? "you"}. Ctrl+Enter saves.`;
  element("outcome").replaceChildren();
  composer.as.hidden = !("choice" in subject);
  composer.text.value = carried || (sessionStorage.getItem(subject.key) ?? "");
  marked.textContent = subject.line ? `#${subject.line} { background: var(--info-wash); outline: 1px solid var(--link) }` : "";
  composer.hidden = false;
  keep();
  composer.text.focus({ preventScroll: true });
}

const opener = () => element(subject.line) ?? main.querySelector(`[data-key="${subject.key}"]`);

function close() {
  sessionStorage.removeItem(openKey());
  composer.hidden = true;
  marked.replaceChildren();
  opener()?.focus({ preventScroll: true });
  subject = undefined;
}

function composeAt(line) {
  const diff = line.closest("[data-lines]");
  const [number, text] = [line.firstChild.textContent, line.lastChild.textContent];
  const place = line.classList.contains("removed") ? `beside removed line ${number}` : `line ${number}`;
  const title = `Finding on ${diff.ariaLabel}, ${place}`;
  compose({ key: line.id, line: line.id, post: `${diff.dataset.lines}&line=${line.id}`, title, quote: text });
  line.scrollIntoView({ block: "nearest", inline: "start" });
}

composer.text.addEventListener("input", keep);
element("dismiss").addEventListener("click", close);

const left = JSON.parse(sessionStorage.getItem(openKey()));
if (left && sessionStorage.getItem(left.key)) compose(left);

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!composer.text.value.trim()) return tell("Write something first.", true);
  const now = opener()?.dataset;
  if (now?.post && now.quote !== subject.quote) {
    compose({ ...now });
    return tell("What you are answering has changed. Read it, and save again.", true);
  }
  const { key, post, event: id } = subject;
  if (!(await send(now?.post ?? post, { text: composer.text.value, as: composer.as.value, event: id }))) return;
  sessionStorage.removeItem(key);
  if (subject?.key === key) close();
});

main.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-post]");
  const line = event.target.closest("[data-lines] .code");
  if (button?.dataset.key) compose({ ...button.dataset });
  // The second half of a double click would hit the button that undoes the first.
  else if (button && event.detail < 2) send(button.dataset.post);
  else if (line && getSelection().isCollapsed) composeAt(line);
});

document.addEventListener("keydown", (event) => {
  const diff = event.target.matches("[data-lines], [data-lines] .code") && event.target.closest("[data-lines]");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (subject && event.key === "Escape") {
    close();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && composer.contains(event.target)) {
    composer.requestSubmit();
  } else if (diff && event.key === "Enter" && event.target !== diff) {
    composeAt(event.target);
  } else if (diff && step) {
    const lines = [...diff.querySelectorAll(".code")];
    const next = lines[lines.indexOf(event.target) + step];
    if (!next) return;
    next.focus();
  } else {
    return;
  }
  event.preventDefault();
});
