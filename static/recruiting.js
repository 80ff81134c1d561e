// The Recruitment page saves as a desk does. The arrow keys go to a patient and a stage, and only Enter moves anyone.
import { prints } from "./keys.js";
import { all, one } from "./page.js";
import { saveForms } from "./saving.js";

const PATIENT_STEPS = { ArrowDown: 1, ArrowUp: -1 };
const STAGE_STEPS = { ArrowRight: 1, ArrowLeft: -1 };
// The id and the place in the list of the row that last had the focus.
let lastRow = null;

const patientRows = () => all(".recruiting tbody tr");

document.addEventListener("focusin", (event) => {
  const row = event.target.closest(".recruiting tbody tr");
  lastRow = row && { id: row.id, index: patientRows().indexOf(row) };
});
document.addEventListener("partsShown", focusLastRow);
document.addEventListener("keydown", (event) => handleKey(event) && event.preventDefault());
saveForms();

// After a save, focus the row that was being worked in, where no key presses a button. If that patient has left this
// list, focus the one who has taken their place.
function focusLastRow() {
  if (!lastRow) return;
  const rows = patientRows();
  (one(`#${lastRow.id}`) ?? rows[lastRow.index] ?? rows.at(-1))?.focus({ preventScroll: true });
}

// Act on a key, and return true if the browser must leave it alone.
function handleKey(event) {
  const row = event.target.closest(".recruiting tbody tr");
  // Typing in a patient's row goes to their comment. Space would otherwise press the stage that has the focus.
  if (row && event.key && prints(event)) one("[id^=comment]", row)?.focus();
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.isComposing) return false;
  if (event.key in PATIENT_STEPS) return moveFocus(patientRows(), row, PATIENT_STEPS[event.key]);
  if (!row) return false;
  if (event.key === "Escape") row.focus();
  const isChoosingStage = event.key in STAGE_STEPS && !event.target.matches("input");
  return isChoosingStage && moveFocus(all(".stages :enabled", row), event.target, STAGE_STEPS[event.key]);
}

// Focus the element that is `step` places on from `current`, or the first if `current` is none of them.
// Return whether there was one to focus.
function moveFocus(elements, current, step) {
  const next = elements.includes(current) ? elements[elements.indexOf(current) + step] : elements[0];
  next?.focus();
  return Boolean(next);
}
