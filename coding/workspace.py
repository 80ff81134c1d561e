"""A chart as it now stands: its codes, the suggestions that are left, and what the checks make of it.

POA is the present-on-admission indicator, which each of an inpatient's diagnoses needs unless it is exempt.

A chart is an encounter at the coders' desk. Its sheet holds the coder's decisions, with a line for each assigned code.
A quote is some words of a note, kept as evidence. A finding is a fault that a check found. A release is the edition of
a code set, such as ICD-10-CM, for the encounter's date.
"""

from collections.abc import Sequence
from functools import cached_property

from django.db.models import Q

from coding import checks
from coding.audits.changes import AuditChange, find_changes, is_an_audit_change
from coding.checks.findings import ERROR, CheckFinding, CodesToCheck
from coding.coded_set import CodedSet, CodeOnClaim, read_coded_set
from coding.details.missing import SIDE, MissingDetail, detail_missing_from
from coding.models import Chart, Suggestion
from coding.quotes import UNCERTAIN, Quote
from coding.seen import PageState, digest_of
from coding.sheet import EXEMPT, Line
from ml.terminology.codes import DIAGNOSES, ICD10CM, Code
from webapp.catalogue.releases import Releases
from webapp.notes.models import Note, Setting


class Workspace:
    """One reading of a chart. It keeps what it has queried, so make a new one after an edit."""

    def __init__(self, chart: Chart, notes: Sequence[Note] | None = None) -> None:
        """Give the encounter's current `notes` if they are already at hand."""
        self.chart = chart
        self._notes = notes
        self.sheet = chart.sheet
        self.day = chart.date
        self.setting = chart.setting
        self.is_inpatient = self.setting == Setting.INPATIENT
        self.releases = Releases(self.day)

    @cached_property
    def note_ids(self) -> frozenset[int]:
        """Return the ids of the encounter's current notes."""
        if self._notes is not None:
            return frozenset(note.pk for note in self._notes)
        return frozenset(self.chart.notes.values_list("pk", flat=True))

    @property
    def newest_note(self) -> int:
        """Return the id of the last note to change the encounter, even an amendment that took a note out of it."""
        return max([self.chart.newest_note, *self.note_ids])

    @cached_property
    def suggestions(self) -> dict[Code, Suggestion]:
        """Return each suggested code's suggestion, in the model's order.

        For a code that a coder has accepted or rejected, it is the one that they saw, though a newer may have come.
        """
        accepted_ids = {line.suggestion for line in self.sheet.lines if line.suggestion}
        decided_ids = accepted_ids | set(self.sheet.rejected.values())
        # A suggestion is current until a model reads the chart again.
        rows = Suggestion.objects.filter(Q(is_current=True) | Q(pk__in=decided_ids), chart=self.chart)
        by_code = {row.key: row for row in rows if row.pk not in decided_ids}
        # A suggestion that the coder decided on overwrites any newer one for the same code.
        by_code |= {row.key: row for row in rows if row.pk in decided_ids}
        # `place` is the model's order. Suggestions that an earlier Chartsift stored have none, and go by probability.
        in_order = sorted(by_code.values(), key=lambda row: (row.place or 0, -row.probability, row.key))
        return {row.key: row for row in in_order}

    @property
    def undecided(self) -> list[Suggestion]:
        """Return the suggestions that are neither accepted nor rejected, even those under the model's threshold."""
        decided = {*self.sheet.codes, *self.sheet.rejected}
        return [suggestion for code, suggestion in self.suggestions.items() if code not in decided]

    @property
    def needing_decision(self) -> list[Suggestion]:
        """Return the undecided suggestions that are over the model's threshold, which stop finalizing."""
        return [suggestion for suggestion in self.undecided if suggestion.suggested]

    @property
    def suggestions_digest(self) -> str:
        """Return a hash of the undecided codes, and of whether each is over the threshold.

        It leaves out their ids, so a page stays up to date when the model makes the same suggestions again.
        """
        return digest_of(sorted((suggestion.key, suggestion.suggested) for suggestion in self.undecided))

    @property
    def seen(self) -> PageState:
        """Return what a page that is drawn now would show, for its saves to send back."""
        return PageState(self.chart.sheet_digest, self.note_ids, self.chart.version_id, self.suggestions_digest)

    @property
    def diagnoses(self) -> list[Line]:
        return [line for line in self.sheet.lines if line.code.system in DIAGNOSES]

    @property
    def is_first_diagnosis_principal(self) -> bool:
        """Say whether the first diagnosis is first for a reason, and not just because it was accepted first.

        It is if the coder put it first, if the model proposed it (or the code that it was swapped in for) as principal,
        or if it is the only diagnosis and no suggestion still needs a decision.
        """
        if not self.diagnoses:
            return False
        first = self.diagnoses[0]
        proposed_codes = [code for code, suggestion in self.suggestions.items() if suggestion.principal]
        is_proposed = first.code in proposed_codes or first.instead_of in proposed_codes
        is_alone = len(self.diagnoses) == 1 and not self.needing_decision
        return self.sheet.has_chosen_principal or is_proposed or is_alone

    def title(self, code: Code) -> str:
        """Return the code's title in the release, or else in its suggestion, or else an empty one."""
        if entry := self.releases.entry(code):
            return entry.title
        suggestion = self.suggestions.get(code)
        return suggestion.title if suggestion else ""

    def current_evidence(self, line: Line) -> Sequence[Quote]:
        """Return the line's quotes, without those from notes that have since been amended or withdrawn."""
        return [quote for quote in line.evidence if quote.note in self.note_ids]

    def evidence_for(self, code: Code) -> Sequence[Quote]:
        """Return the quotes for a code that is assigned or suggested. Any other code has none."""
        if code in self.sheet.codes:
            return self.current_evidence(self.sheet.line(code))
        return self.suggestions[code].quotes if code in self.suggestions else []

    @cached_property
    def _poa_exempt_codes(self) -> frozenset[str]:
        return self.releases[ICD10CM].poa_exempt_codes()

    def is_listed_as_exempt(self, code: Code) -> bool:
        """Say whether the official list, of the nearest year that is loaded, exempts this code from POA."""
        return code.system == ICD10CM and code.code in self._poa_exempt_codes

    def may_call_exempt(self, code: Code) -> bool:
        """Say whether a coder may call this code exempt from POA, as they may if its year's list is not loaded."""
        return not self.releases[code.system].has_exempt_list_for_the_day

    def poa(self, line: Line) -> str:
        """Return the POA that counts for this line, or "" if it takes none or still needs one.

        The official list of exempt codes overrules what the coder chose.
        """
        if not self.is_inpatient or line.code.system not in DIAGNOSES:
            return ""
        if self.is_listed_as_exempt(line.code):
            return EXEMPT
        # The coder's own "exempt" stops counting once the year's list is loaded and lacks the code.
        if line.poa == EXEMPT and not self.may_call_exempt(line.code):
            return ""
        return line.poa

    @property
    def disposition(self) -> str:
        """Return the UB-04's two digits for where an inpatient went, or "" if that is not known."""
        return (self.sheet.disposition or self.chart.encounter.disposition) if self.is_inpatient else ""

    @property
    def admitting_diagnosis(self) -> Code | None:
        """Return the reason that was given for an inpatient's stay when it began, if it is known."""
        if not self.is_inpatient:
            return None
        imported = self.chart.encounter.admitting_diagnosis
        return self.sheet.admitting_diagnosis or (self.releases.code_for(imported) if imported else None)

    @cached_property
    def coded_set(self) -> CodedSet:
        """Return what finalizing would now sign off."""
        return CodedSet(
            codes=[CodeOnClaim(line.code, self.poa(line), line.modifiers) for line in self.sheet.lines],
            setting=self.setting,
            date=self.day,
            disposition=self.disposition,
            admitting_diagnosis=self.admitting_diagnosis.code if self.admitting_diagnosis else "",
        )

    def missing_detail(self, code: Code) -> MissingDetail | None:
        """Return what a code lacks that a physician could say, such as the type of a heart failure."""
        if detail := detail_missing_from(code, self._likely_codes):
            return detail
        # A warning on sides that is about one code says that it has none.
        lacks_a_side = any(finding.rule == "laterality" and finding.codes == [code] for finding in self.findings)
        return SIDE if lacks_a_side else None

    @cached_property
    def _likely_codes(self) -> list[Code]:
        """Return the codes that are assigned, or are suggested and not yet decided."""
        return [*self.sheet.codes, *(suggestion.key for suggestion in self.needing_decision)]

    @cached_property
    def audit_changes(self) -> list[AuditChange]:
        """Return how the codes now differ from the first coder's, if the chart is being audited."""
        if not self.chart.audit:
            return []
        return find_changes(read_coded_set(self.chart.audit.first), self.coded_set, self.sheet)

    @cached_property
    def to_check(self) -> CodesToCheck:
        return CodesToCheck(
            codes=self.sheet.codes,
            releases=self.releases,
            age=self.chart.age,
            sex=self.chart.sex,
            is_inpatient=self.is_inpatient,
            uncertain=[line.code for line in self.diagnoses if _is_all_uncertain(self.current_evidence(line))],
            without_poa=[line.code for line in self.diagnoses if not self.poa(line)],
            admitted=self.chart.encounter.admitted,
            admitting_diagnosis=self.admitting_diagnosis,
            may_be_next_year=False,
        )

    @cached_property
    def findings(self) -> list[CheckFinding]:
        """Return what the checks find in the assigned codes, with any that the coder has overridden.

        An auditor's change counts as an error until they override it, which is how it gets its reason.
        """
        return [*(change.finding for change in self.audit_changes), *checks.check(self.to_check)]

    def override_reason(self, finding: CheckFinding) -> str:
        """Return the coder's reason for letting this finding stand, or "" if it is not overridden."""
        return self.sheet.overrides.get(finding.name, "") if finding.may_override else ""

    @property
    def open_findings(self) -> list[CheckFinding]:
        """Return the findings that are not overridden."""
        return [finding for finding in self.findings if not self.override_reason(finding)]

    @property
    def errors(self) -> list[CheckFinding]:
        """Return the findings that stop finalizing."""
        return [finding for finding in self.open_findings if finding.severity == ERROR]

    @cached_property
    def obstacle(self) -> str:
        """Say why the encounter cannot be finalized yet. Return "" if it can be."""
        if self.chart.is_on_hold:
            return "This encounter is on hold. Wait for the answer, or withdraw the question."
        if undecided := [suggestion.code for suggestion in self.needing_decision]:
            return f"Accept or reject each suggested code first. Still open: {', '.join(undecided)}."
        if not self.errors:
            return ""
        advice = "Give a reason for each change" if is_an_audit_change(self.errors[0]) else "Fix the errors"
        return f"{advice} first. {self.errors[0].message}"


def _is_all_uncertain(evidence: Sequence[Quote]) -> bool:
    """Say whether there is evidence, and the notes word all of it as uncertain, as in "probable pneumonia"."""
    return bool(evidence) and all(UNCERTAIN in quote.context for quote in evidence)
