"""The desk's right-hand pane, laid out for templates/coding/sheet.html.

It has a row for each assigned code, for each thing that the checks found, and for each suggestion. POA is the
present-on-admission indicator.

A chart is an encounter at the coders' desk, and its `Workspace` has its current notes, its suggestions and its sheet.
The sheet holds the coder's decisions, with a line for each assigned code. A quote is some words of a note, kept as
evidence, and its key is the name by which the page highlights it. A finding is a fault that a check found, and is open
until the coder overrides it. A release is the edition of a code set for the encounter's date.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from typing import Any

from coding.audits.changes import is_an_audit_change
from coding.checks.findings import ERROR, NO_DIAGNOSIS_RULE, POA_RULE, CheckFinding
from coding.checks.fixes import Fix
from coding.checks.principal import eligible_principals
from coding.code_keys import key_of
from coding.explaining import ShownReason, lay_out_reason
from coding.models import Suggestion, is_paused, version_in_use
from coding.payment import Payment, PaymentMark
from coding.quotes import Quote, join_keys
from coding.relations import confirmed_categories
from coding.seen import digest_of
from coding.sheet import EXEMPT, GROUP_HEADINGS, POA_LABELS, SERVICES, CodeGroup, Line, group_of
from coding.workspace import Workspace
from ml.codebook.shipped import FIRST_DAY
from ml.grouping import DrgEstimate
from ml.terminology.codes import DIAGNOSES, PROCEDURES, Code
from webapp.jobs.models import Job, JobStatus
from webapp.notes.viewer import Highlight

_QUOTES_SHOWN = 3


class SuggestionProgress(StrEnum):
    """Whether a chart has its suggestions, and if not, why."""

    READY = "ready"
    PENDING = "pending"
    PAUSED = "paused"
    FAILED = "failed"
    NO_MODEL = "none"


@dataclass
class CodeRow:
    """What the rows of assigned and of suggested codes have in common."""

    key: str  # such as "ICD10CM:I50.22"
    code: str
    title: str
    quotes: Sequence[Quote]  # those that the row shows
    quote_keys: str  # of the evidence that the notes highlight while the row is selected
    why: ShownReason | None
    is_principal: bool
    takes_poa: bool
    lacks: str  # a detail that a physician could give, such as "the stage"; or empty


@dataclass
class AssignedRow(CodeRow):
    """A code that the coder has assigned."""

    place: str  # from 1, within its group; as text, since a template is slow to format a number
    severity: str  # of the worst open finding on this code, or empty
    has_lost_evidence: bool  # a note that it quoted has been amended or withdrawn
    poa: str
    may_be_exempt: bool
    next_poa: str  # what the key that cycles through the values would set; empty if the coder has no choice
    marks: Sequence[PaymentMark]
    drg_if_principal: DrgEstimate | None  # only for another diagnosis that could be the principal one
    takes_modifiers: bool
    modifiers: str


@dataclass
class SuggestedRow(CodeRow):
    """A suggestion that is undecided or rejected."""

    probability: float
    caution: str  # why it could not be finalized as it is, or empty


@dataclass
class FindingRow:
    """Something that a check found."""

    name: str
    key: str  # of its first code, if it is about any
    severity: str
    message: str
    quote_keys: str
    fixes: Sequence[Fix]
    may_override: bool
    override_reason: str
    is_audit_change: bool  # it is no fault, but a change that the auditor must give a reason for


class Panel:
    """Lays out the pane, and the notes' highlights, for one chart."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def context(self) -> dict[str, Any]:
        """Return the template's variables."""
        workspace = self.workspace
        sheet = workspace.sheet
        # This reads all the codes and their ancestors at once, so that no row needs queries of its own.
        workspace.releases.preload_lineages([*sheet.codes, *workspace.suggestions])
        rows_by_group = self._assigned_rows()
        diagnosis_rows = rows_by_group.get(CodeGroup.DIAGNOSIS)
        rejected = [suggestion for code, suggestion in workspace.suggestions.items() if code in sheet.rejected]
        # `suggested` is false for a code under the model's threshold.
        less_likely = [suggestion for suggestion in workspace.undecided if not suggestion.suggested]
        # A chart that no one has begun is not faulted for its lack of a diagnosis.
        findings = [finding for finding in workspace.findings if sheet.lines or finding.rule != NO_DIAGNOSIS_RULE]
        diagnosis_release = workspace.releases.diagnoses
        systems = {diagnosis_release.system, *(code.system for code in sheet.codes)}
        return {
            "workspace": workspace,
            "chart": workspace.chart,
            "groups": [(GROUP_HEADINGS[group], rows) for group, rows in rows_by_group.items()],
            "findings": [self._finding_row(finding) for finding in findings],
            "errors": sum(finding in findings for finding in workspace.errors),
            "payment": self._payment,
            "without_poa": " ".join(map(key_of, workspace.to_check.without_poa)) if workspace.is_inpatient else "",
            "warnings": sum(finding.severity != ERROR for finding in workspace.findings),
            "suggested": [self._suggested_row(suggestion) for suggestion in workspace.needing_decision],
            "less_likely": [self._suggested_row(suggestion) for suggestion in less_likely],
            "rejected": [self._suggested_row(suggestion) for suggestion in rejected],
            "release_name": diagnosis_release.name,
            # This warns of any of the sheet's code sets whose release for the date is not loaded.
            "release_notice": workspace.releases.notice(systems),
            "last_step": self._last_step_to_undo(),
            "progress": self.progress(),
            # The built-in model suggests nothing for a date before ICD-10-CM began.
            "is_before_the_code_book": bool(workspace.day and workspace.day < FIRST_DAY),
            "highlights_digest": self.highlights_digest,
            # Each save sends this back, so that one from an out-of-date page can be refused.
            "seen": workspace.seen,
            "first_diagnosis": diagnosis_rows[0] if diagnosis_rows else None,
            # These codes had evidence only in notes that have since been amended or withdrawn.
            "lost_evidence": [
                line.code.code for line in sheet.lines if line.evidence and not workspace.current_evidence(line)
            ],
        }

    def _last_step_to_undo(self) -> Mapping[str, Any] | None:
        chart = self.workspace.chart
        # A chart that no one has begun has none, so the query is skipped.
        if not chart.saved_sheet:
            return None
        return chart.steps.filter(sheet_before__isnull=False).values("pk", "said").last()

    def highlights(self, note_id: int) -> list[Highlight]:
        """Return a highlight for each quote of this note that any row may show."""
        quotes = [quote for quote in self._current_quotes.values() if quote.note == note_id]
        return [Highlight(quote.start, quote.end, key=quote.key, label=quote.context) for quote in quotes]

    @property
    def highlights_digest(self) -> str:
        """Return a hash that changes when the notes' highlights must be drawn again."""
        return digest_of(sorted(self._current_quotes))

    @cached_property
    def _current_quotes(self) -> dict[str, Quote]:
        """Return the quotes of the encounter's current notes, by their keys."""
        return {quote.key: quote for quote in self._every_quote() if quote.note in self.workspace.note_ids}

    def _every_quote(self) -> Iterator[Quote]:
        """Yield the evidence of each suggestion, of the categories related to it, and of each assigned code.

        The related categories are the groups of codes that were found to change the suggestion's chance.
        """
        for suggestion in self.workspace.suggestions.values():
            yield from suggestion.quotes
            for category in confirmed_categories(suggestion.related):
                yield from category.evidence
        for line in self.workspace.sheet.lines:
            yield from line.evidence

    def progress(self) -> SuggestionProgress:
        """Say whether the chart's suggestions have come, are on their way, or will not come."""
        chart = self.workspace.chart
        # `version` is the model that last read the chart. It is pending while the model in use has yet to read it.
        if chart.finalisation_id or (chart.version_id and not chart.is_pending):
            return SuggestionProgress.READY
        jobs = Job.objects.filter(project=chart.project_id)
        if not version_in_use(chart.project_id):
            # A project's first model goes into use by itself. "prepare_terminology" is the job that adds the built-in
            # one.
            is_model_coming = jobs.filter(kind__in=["train_coding", "prepare_terminology"]).under_way().exists()
            return SuggestionProgress.PENDING if is_model_coming else SuggestionProgress.NO_MODEL
        if not chart.is_pending:
            # The model has had its turn, and could not read the notes.
            return SuggestionProgress.FAILED
        if is_paused(chart.project_id):
            return SuggestionProgress.PAUSED
        # A pending chart waits for the job that suggests, so none will come if that job has stopped.
        last_job_status = jobs.filter(kind="suggest").values_list("status", flat=True).last()
        has_stopped = last_job_status in (JobStatus.FAILED, JobStatus.CANCELLED)
        return SuggestionProgress.FAILED if has_stopped else SuggestionProgress.PENDING

    def _assigned_rows(self) -> dict[CodeGroup, list[AssignedRow]]:
        """Return the rows of each group that has an assigned code."""
        rows = {}
        # The sheet keeps each group's lines together, as `groupby` needs.
        for group, lines in groupby(self.workspace.sheet.lines, lambda line: group_of(line.code)):
            rows[group] = [self._assigned_row(line, place) for place, line in enumerate(lines, 1)]
        return rows

    def _assigned_row(self, line: Line, place: int) -> AssignedRow:
        """Lay out an assigned code. `place` counts from 1 within its group."""
        workspace = self.workspace
        evidence = workspace.current_evidence(line)  # without the quotes of amended or withdrawn notes
        poa = workspace.poa(line)
        poa_choices = self._poa_choices(line.code)
        return AssignedRow(
            key=key_of(line.code),
            code=line.code.code,
            title=workspace.title(line.code),
            quotes=evidence,
            quote_keys=join_keys(evidence),
            why=lay_out_reason(workspace, workspace.suggestions.get(line.code)),
            is_principal=place == 1 and self._is_principal_when_first(line.code),
            takes_poa=self._takes_poa(line.code),
            place=str(place),
            severity=self._worst_severity(line.code),
            has_lost_evidence=len(evidence) < len(line.evidence),
            poa=poa,
            may_be_exempt=EXEMPT in poa_choices,
            next_poa=_next_choice(poa_choices, poa),
            lacks=self._lacks(line.code),
            marks=self._payment.marks(line.code),
            drg_if_principal=self._drgs_by_other_principal.get(line.code),
            takes_modifiers=line.code.system in SERVICES,
            modifiers=" ".join(line.modifiers),
        )

    @cached_property
    def _payment(self) -> Payment:
        return Payment(self.workspace.coded_set, self.workspace.chart, self.workspace.releases)

    @cached_property
    def _drgs_by_other_principal(self) -> dict[Code, DrgEstimate]:
        if not self.workspace.is_inpatient:
            return {}
        return self._payment.drgs_by_other_principal(eligible_principals(self.workspace.to_check))

    def _lacks(self, code: Code) -> str:
        detail = self.workspace.missing_detail(code)
        return detail.lacks if detail else ""

    def _is_principal_when_first(self, code: Code) -> bool:
        """Say whether a code that stands first in its group is called principal.

        A procedure always is. A diagnosis is only if the coder chose it, the model proposed it, or it is the only one
        with no suggestion left to decide. A code of any other set never is.
        """
        if code.system in DIAGNOSES:
            return self.workspace.is_first_diagnosis_principal
        return code.system in PROCEDURES

    def _worst_severity(self, code: Code) -> str:
        """Return the severity of the worst open finding on this code, or "". A missing POA has a mark elsewhere."""
        # The findings have the errors before the warnings, so the first that matches is the worst.
        for finding in self.workspace.findings:
            is_a_fault = finding.rule != POA_RULE and not is_an_audit_change(finding)
            if code in finding.codes and is_a_fault and not self.workspace.override_reason(finding):
                return finding.severity
        return ""

    def _takes_poa(self, code: Code) -> bool:
        return self.workspace.is_inpatient and code.system in DIAGNOSES

    def _poa_choices(self, code: Code) -> list[str]:
        """Return the POA values that the coder may give this code. One that is listed as exempt leaves no choice."""
        if not self._takes_poa(code) or self.workspace.is_listed_as_exempt(code):
            return []
        return [poa for poa in POA_LABELS if poa != EXEMPT or self.workspace.may_call_exempt(code)]

    def _suggested_row(self, suggestion: Suggestion) -> SuggestedRow:
        """Lay out a suggestion, with its evidence from the current notes."""
        workspace = self.workspace
        code = suggestion.key
        evidence = [quote for quote in suggestion.quotes if quote.note in workspace.note_ids]
        return SuggestedRow(
            key=key_of(code),
            code=code.code,
            title=workspace.title(code),
            quotes=_without_repeats(evidence)[:_QUOTES_SHOWN],
            quote_keys=join_keys(evidence),
            why=lay_out_reason(workspace, suggestion),
            # The model's proposal is marked only until the coder chooses a principal diagnosis.
            is_principal=suggestion.principal and not workspace.sheet.has_chosen_principal,
            takes_poa=self._takes_poa(code),
            lacks=self._lacks(code) if suggestion.suggested and code not in workspace.sheet.rejected else "",
            probability=suggestion.probability,
            caution=self._caution(code),
        )

    def _caution(self, code: Code) -> str:
        """Say why a suggested code is not valid on the encounter's date.

        Return "" if it is valid, or if no release of its code set is loaded to check it against.
        """
        releases = self.workspace.releases
        if entry := releases.entry(code):
            return "" if entry.is_billable else "Needs more characters"
        return "Not in this release" if releases[code.system].is_loaded else ""

    def _finding_row(self, finding: CheckFinding) -> FindingRow:
        """Lay out a finding. Selecting its row highlights the evidence of all the codes that it is about."""
        lines = [line for line in self.workspace.sheet.lines if line.code in finding.codes]
        return FindingRow(
            # The finding on POA keeps one name while its codes come and go, so that its row stays selected.
            # Any other finding's name lists its codes.
            name=POA_RULE if finding.rule == POA_RULE else finding.name,
            key=key_of(finding.codes[0]) if finding.codes else "",
            severity=finding.severity,
            message=finding.message,
            quote_keys=join_keys(quote for line in lines for quote in line.evidence),
            fixes=finding.fixes,
            may_override=finding.may_override,
            override_reason=self.workspace.override_reason(finding),
            is_audit_change=is_an_audit_change(finding),
        )


def _next_choice(choices: Sequence[str], chosen: str) -> str:
    """Return the choice after the chosen one, going round to the first. With no choices, return ""."""
    if not choices:
        return ""
    if not chosen:
        return choices[0]
    return choices[(choices.index(chosen) + 1) % len(choices)]


def _without_repeats(quotes: Sequence[Quote]) -> list[Quote]:
    """Keep the first quote of each wording and context. They stand in the order in which each last occurs.

    A context is how the note means the words, such as "negated".
    """
    # The quotes are read backward, so that the first of each wording overwrites its repeats.
    by_wording = {(quote.text.lower(), quote.context): quote for quote in reversed(quotes)}
    return list(reversed(by_wording.values()))
