// Tells the server which words of the note are selected. It counts code points, where a browser counts UTF-16 units.
function selectedSpan() {
  const note = document.querySelector(".note-text");
  const selection = getSelection();
  if (!note || selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(note)) return null;
  const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
  const offsetOf = (node, offset) => {
    const before = new Range();
    before.selectNodeContents(note);
    // A selection can begin above the note, or end below it.
    const side = before.comparePoint(node, offset);
    if (side === 0) before.setEnd(node, offset);
    return side < 0 ? 0 : [...before.toString()].length;
  };
  return { start: offsetOf(startContainer, startOffset), end: offsetOf(endContainer, endOffset) };
}

document.addEventListener("htmx:configRequest", (event) => {
  if (event.target.matches(".decision form:not(#marks)") && document.querySelector("#words").value.trim()) {
    event.preventDefault();
    showProblem(event, "Press Mark to keep the words that you typed, or clear them.");
  }
  if (event.target.id !== "marks") return;
  for (const [name, offset] of Object.entries(selectedSpan() ?? {})) event.detail.formData.set(name, offset);
});

// Afterwards the keys must work again, so the focus goes back to the note.
document.addEventListener("htmx:afterSettle", (event) => {
  if (event.target.id === "marks") document.querySelector("#reading").focus({ preventScroll: true });
});
