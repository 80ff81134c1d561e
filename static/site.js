// A double click must not start a job, or draw a sample, twice. htmx looks after its own forms.
let sentAt = -Infinity;
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (performance.now() - sentAt < 2000) event.preventDefault();
  else sentAt = performance.now();
});

document.querySelector("#print")?.addEventListener("click", () => window.print());

// A chart's dots and its table's radio buttons make the same choice.
function showPicked() {
  const threshold = document.querySelector("input[data-threshold]:checked")?.dataset.threshold;
  for (const dot of document.querySelectorAll("[data-picks]")) dot.classList.toggle("picked", dot.dataset.threshold === threshold);
}
addEventListener("click", ({ target }) => document.getElementById(target.dataset?.picks)?.click());
addEventListener("change", showPicked);
showPicked();
