"""A study, and the versions of its instructions for raters."""

from django.db import models
from django.urls import reverse
from django.utils.functional import cached_property

from ml.criteria.criteria import Criteria
from ml.criteria.reading import CriteriaReader
from ml.screening.spotter import Spotter
from ml.terminology.patterns import CodePatterns
from ml.values.definitions import STANDARD_VALUES, ValueDefinition
from ml.values.finder import ValueFinder, finder_of
from webapp.accounts.models import Project, User
from webapp.statements import built_once


class Study(models.Model):
    """A condition, with the words and codes that point to it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    condition = models.CharField(max_length=150)
    terms = models.JSONField()  # a list of the words and phrases that flag a note
    codes = models.JSONField()  # a list of patterns, such as "I50", "I21-I22" or "402.x1"
    rules = models.TextField(blank=True)  # context cues and headings, added to the built-in ones
    sections_left_out = models.JSONField(default=list)  # names of sections in which a term flags nothing
    hide_negated = models.BooleanField(default=False)  # whether a negated term, as in "no CHF", flags nothing
    # These are the measurements that the lead has defined, each as `ValueDefinition.as_json` writes it.
    own_values = models.JSONField(default=list, db_default=[])
    criteria = models.JSONField(default=dict, db_default={})  # who is flagged, included and excluded
    rejection_reasons = models.JSONField(default=list, db_default=[])  # what an abstractor chooses from
    case_definition = models.TextField(blank=True, db_default="")  # what abstractors are told makes a case
    revision = models.PositiveIntegerField(default=1)  # notes are screened again when it rises
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.condition

    def get_absolute_url(self) -> str:
        return reverse("studies:study", args=[self.project_id, self.pk])

    @property
    def code_patterns(self) -> CodePatterns:
        return CodePatterns(self.codes)

    @property
    def spotter(self) -> Spotter:
        """Return a new term spotter, which finds this study's terms in a text and reads their context."""
        return Spotter(self.terms, self.rules, self.sections_left_out, self.hide_negated)

    @property
    def value_definitions(self) -> tuple[ValueDefinition, ...]:
        """Return the standard measurements and then the study's own. One of its own replaces a standard namesake."""
        definitions = [*STANDARD_VALUES, *map(ValueDefinition.from_json, self.own_values)]
        return tuple({definition.name: definition for definition in definitions}.values())

    @property
    def value_finder(self) -> ValueFinder:
        return finder_of(self.value_definitions)

    @property
    def parsed_criteria(self) -> Criteria:
        return Criteria.from_json(self.criteria)

    @property
    def criteria_reader(self) -> CriteriaReader:
        """Return a new search for the mentions and values that this study's criteria ask about."""
        return CriteriaReader(self.parsed_criteria, self.value_definitions, self.rules, self.sections_left_out)

    @cached_property
    def instructions(self) -> "Instructions":
        [latest] = _latest_instructions(self.pk).instances()
        return latest


class Instructions(models.Model):
    """What raters are asked. A change makes a new version, so a rating can name the one it was made under."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="instruction_versions")
    number = models.PositiveIntegerField()
    text = models.TextField()
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_text_for_a_version")]


@built_once
def _latest_instructions(study_id: int) -> models.QuerySet[Instructions]:
    return Instructions.objects.filter(study=study_id).order_by("-number")[:1]
