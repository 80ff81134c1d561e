// What the three desks share: keys, moving between highlights, and saying what was or was not saved.
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const CLICK_PAUSE_MS = 500;
const KEY_PAUSE_MS = 250;
const TYPING_PAUSE_MS = 350;
let openedAt = -Infinity;
let heldKey = null;
let byMouse = false;
const keysAreOn = () => localStorage.getItem("keys") !== "off";

// Highlights. With a code selected, only its own evidence is marked.
function moveEvidence(step) {
  const marks = all("#reading mark:not(.off, [data-for=aside])");
  const tools = one("#evidence-tools");
  if (tools) tools.hidden = !marks.length;
  const from = marks.indexOf(one("mark.here"));
  one("mark.here")?.classList.remove("here");
  if (!marks.length) return;
  const index = step && from >= 0 ? (from + step + marks.length) % marks.length : 0;
  marks[index].classList.add("here");
  marks[index].scrollIntoView({ block: "center" });
  one("#evidence-place").textContent = `${index + 1} of ${marks.length}`;
}

function select(item) {
  for (const each of all("[data-shows]")) {
    each.classList.toggle("selected", each === item);
    one(".summary", each).setAttribute("aria-expanded", each === item);
  }
  for (const mark of all("#reading mark")) {
    mark.classList.toggle("off", !mark.dataset.for.split(" ").includes(item.dataset.shows));
  }
  moveEvidence(0);
  item.scrollIntoView({ block: "nearest" });
  // htmx forgets which button was pressed if the focus leaves it.
  if (!item.contains(document.activeElement)) one(".summary", item).focus({ preventScroll: true });
}

// j and k go through the codes where there are any, and otherwise through the queue.
function move(step) {
  const items = all("[data-shows]");
  const list = items.length ? items : all(".queue li a");
  const next = list[list.indexOf(one(".selected") ?? one(".queue [aria-current]")) + step];
  if (next) items.length ? select(next) : next.click();
}

function announce() {
  one("#announcer").textContent = one("#said").textContent;
}

function openDesk() {
  const first = one("[data-shows]:has([data-outcome=''])") ?? one("[data-shows]");
  if (first) return select(first);
  moveEvidence(0);
  one("#reading").focus({ preventScroll: true });
}

function showProblem(event, reason) {
  const saving = (event.detail.requestConfig ?? event.detail).verb === "post";
  one("#said").textContent = "";
  one("#problem").textContent = `${saving ? "Not saved." : "That could not be opened."} ${reason}`;
  one("#problem").hidden = false;
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("#desk :is(input, textarea, select)")) one("#reading").focus({ preventScroll: true });
  const busy = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  // A held key must not decide note after note.
  if (busy || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !keysAreOn()) return;
  const key = event.key.toLowerCase();
  if (heldKey && event.key.length === 1) return typeInstead();
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control = one(`.selected ${selector}`) ?? one(`${selector}:not([data-shows] *)`);
  if (control?.matches("[data-careful] button[name]")) hold(event.key, control);
  else if (control) control.click();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else return /^\p{L}$/u.test(key) ? one("[data-careful] textarea")?.focus() : undefined;
  event.preventDefault();
});

// Someone who starts typing without clicking the box must not reject a patient with each "r".
// So a deciding letter waits a moment, and goes into the box if another follows.
function hold(key, control) {
  const timer = setTimeout(() => {
    heldKey = null;
    if (control.isConnected) control.click();
  }, TYPING_PAUSE_MS);
  heldKey = { key, timer };
}

function typeInstead() {
  clearTimeout(heldKey.timer);
  const box = one("[data-careful] textarea");
  box.value += heldKey.key;
  box.focus();
  heldKey = null;
}

// The second half of a double click, or a bouncing key, must not decide a note that has only just appeared.
function guardNewNote(event) {
  const tooSoon = performance.now() - openedAt < (event.detail ? CLICK_PAUSE_MS : KEY_PAUSE_MS);
  if (tooSoon && event.target.closest(".decision form button")) event.preventDefault();
}
document.addEventListener("click", guardNewNote, { capture: true });

document.addEventListener("click", (event) => {
  byMouse = event.detail > 0;
  const item = event.target.closest("[data-shows]");
  if (item && !item.matches(".selected")) select(item);
  const step = event.target.closest("[data-evidence]")?.dataset.evidence;
  if (step) moveEvidence(Number(step));
  const noteId = event.target.closest("[data-goes-to]")?.dataset.goesTo;
  if (noteId) document.getElementById(noteId).parentElement.scrollIntoView();
  if (event.target.closest("#show-keys")) one("#keys").showModal();
});

document.addEventListener("htmx:afterSwap", (event) => {
  one("#problem").hidden = true;
  announce();
  if (event.target.id === "desk") {
    openedAt = performance.now();
    openDesk();
  } else if (event.target.matches(".selected .verdict")) {
    one(".selected .summary").focus({ preventScroll: true });
    // A decided code hands on to the next, but never from under the mouse.
    if (!byMouse) move(1);
  }
});

// What was typed is saved only with a decision, so leaving the note asks first.
const hasUnsavedText = () =>
  all("#desk :is(textarea, .own-fields input)").some((field) => field.value !== field.defaultValue) ||
  all("#desk option").some((option) => option.selected !== option.defaultSelected);
document.addEventListener("htmx:confirm", (event) => {
  const leaving = event.target.closest(".queue") && hasUnsavedText();
  if (leaving && !confirm("What you typed is not saved yet. Leave this note anyway?")) event.preventDefault();
});
addEventListener("beforeunload", (event) => {
  if (hasUnsavedText()) event.preventDefault();
});

document.addEventListener("htmx:responseError", (event) => {
  const { xhr } = event.detail;
  const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  showProblem(event, explained ? xhr.responseText : "Try again. If that fails too, reload the page.");
});
for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, (event) => showProblem(event, "The server could not be reached. Try again."));
}

// Signing in again, in another tab, changes the token that a form must carry.
document.addEventListener("htmx:configRequest", (event) => {
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token && event.detail.verb === "post") event.detail.formData.set("csrfmiddlewaretoken", token);
});

one("#keys-on").checked = keysAreOn();
one("#keys-on").addEventListener("change", (event) => localStorage.setItem("keys", event.target.checked ? "on" : "off"));
openDesk();
