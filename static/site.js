// A double click must not start a job, or draw a sample, twice. htmx looks after its own forms.
let sentAt = -Infinity;
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (performance.now() - sentAt < 2000) event.preventDefault();
  else sentAt = performance.now();
});

document.querySelector("#print")?.addEventListener("click", () => window.print());
