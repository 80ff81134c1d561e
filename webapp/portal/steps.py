"""The steps by which a lead gets a project working. The project's page shows them under "Setting up".

A study looks for one condition. It has a `Candidate` for each patient that it flags, and a `Round` for each sample of
notes that physicians rate.
"""

from typing import NamedTuple

from django.urls import reverse

from annotation.gold.models import Round
from annotation.screening.models import Candidate, activation_of
from annotation.studies.models import Study
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import people_with
from webapp.notes.models import Note, Tally


class FirstStep(NamedTuple):
    """One step in setting up a project, with the page at which it is done."""

    title: str
    purpose: str
    url: str
    done: bool


def setup_steps(project: Project) -> list[FirstStep]:
    """Return the steps in the order that a lead takes them, each marked as done or not."""
    studies = list(Study.objects.filter(project=project))

    def project_url(route: str) -> str:
        return reverse(route, args=[project.pk])

    def study_url(route: str) -> str:
        """Return the address of this page of the only study. With none or several, return the list of studies."""
        if len(studies) == 1:
            return reverse(route, args=[project.pk, studies[0].pk])
        return project_url("studies:list")

    import_notes = FirstStep(
        title="Import notes",
        purpose="With their codes, where they have any.",
        url=project_url("notes:import"),
        done=Note.objects.filter(project=project).exists(),
    )
    # A project that has coders and no study is for coding, which needs none of the other steps.
    if not studies and people_with(Role.CODER, project.pk).exists():
        return [import_notes]

    steps = [
        import_notes,
        FirstStep(
            title="Start a study",
            purpose="Name a condition. Its terms flag patients at once. For coding alone, add a coder instead.",
            url=project_url("studies:list"),
            done=bool(studies),
        ),
        FirstStep(
            title="Review the flagged patients",
            purpose="Abstractors decide who is a case, and a model learns from them. You can start yourself.",
            url=study_url("screening:overview"),
            done=any(Candidate.objects.filter(study=study, decision__isnull=False).exists() for study in studies),
        ),
        FirstStep(
            title="Add people",
            purpose="Physicians, abstractors and coders. Code suggestions start with the first coder.",
            url=project_url("accounts:people"),
            done=project.memberships.values("user").distinct().count() > 1,
        ),
        FirstStep(
            title="Draw a sample",
            purpose="Gives physicians notes to rate for a gold set.",
            url=study_url("gold:rounds"),
            done=Round.objects.filter(study__in=studies, drawn_at__isnull=False).exists(),
        ),
    ]
    # A project's `Tally` keeps its totals. `coded` counts the notes whose encounters have imported codes.
    has_coded_notes = Tally.objects.filter(project=project, coded__gt=0).exists()
    if has_coded_notes:
        steps.append(
            FirstStep(
                title="Train the classifiers",
                purpose="They learn from the coded notes to find cases that use none of the terms.",
                url=study_url("screening:classifiers"),
                # A study has an activation once a model has been put to use for it.
                done=any(activation_of(study) for study in studies),
            )
        )
    return steps


def next_step(steps: list[FirstStep]) -> FirstStep | None:
    """Return the first step that is not done, or None if all are."""
    return next((step for step in steps if not step.done), None)
