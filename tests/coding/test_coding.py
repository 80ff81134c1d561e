import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from coding import actions, queries, tasks, teaching
from coding.models import Chart, Decision
from ml.corelation import fitting
from ml.corelation.learner import Learner
from ml.corelation.settings import Settings
from ml.errors import InputError
from ml.terminology.concepts import Concept
from tests.support import run_jobs
from webapp.accounts.actions import create_administrator
from webapp.catalogue.actions import add_release
from webapp.jobs.models import Job
from webapp.jobs.sweeper import sweep
from webapp.notes.models import Evidence
from webapp.registry.models import ModelVersion

TITLES = {"I10": "Hypertension", "J45": "Asthma", "M10": "Gout", "G43": "Migraine"}


@pytest.fixture
def train(project, lead, add_notes, monkeypatch):
    monkeypatch.setitem(tasks.PRESETS, "small", Settings(width=32, key_width=32, min_steps=40, checks=2))
    add_release(
        "ICD10CM", "A small release", [Concept("ICD10CM", code, title, "", code) for code, title in TITLES.items()]
    )
    codes = list(TITLES) * 5
    add_notes(
        [{"note_id": f"t{i}", "text": f"Seen today. Has {TITLES[code]}."} for i, code in enumerate(codes)],
        [{"note_id": f"t{i}", "code": code} for i, code in enumerate(codes)],
    )

    def run():
        actions.start_training(lead, project, 5)
        run_jobs()
        return ModelVersion.objects.first()

    return run


def visit(note_id, date, text):
    return {"note_id": note_id, "patient_id": "P", "encounter_id": "E", "date": date, "text": text}


@pytest.fixture
def chart(train, add_notes):
    train()
    add_notes([visit("b", "2026-05-02", "😀 Has asthma."), visit("a", "2026-05-01", "Seen today.")])
    return Chart.objects.get()


@pytest.fixture
def coder(member):
    return member("coder")


def settle(coder, chart):
    for line in queries.lines(chart):
        if line.needs_decision:
            actions.decide(coder, line.suggestion, "accepted")


def test_new_uncoded_notes_get_suggestions_with_evidence_in_the_right_note(chart, coder, project, browser_of):
    page = browser_of(coder).get(reverse("coding:next", args=[project.pk]), follow=True)
    line, quotes = page.context["lines"][0]
    assert (line.suggestion.code, line.suggestion.title, len(line.suggestion.related)) == ("J45", "Asthma", 3)
    assert "asthma" in quotes[0]
    assert [opened.note.identifier for opened in page.context["notes"]] == ["a", "b"]


def test_with_no_coded_note_the_terminology_suggests_and_finished_encounters_then_teach(
    project, lead, coder, add_notes, browser_of, monkeypatch
):
    monkeypatch.setitem(tasks.PRESETS, "small", Settings(width=16, min_steps=5))
    releases = SimpleUploadedFile("codes.csv", b"code;title\nJ45;Asthma\nM10;Gout")
    synonyms = SimpleUploadedFile("ours.csv", b"code,synonyms\nm10,podagra|hot toe")
    administrator = browser_of(create_administrator("admin", "", "three unrelated words"))
    for file in (releases, synonyms):
        administrator.post(reverse("catalogue:releases"), {"release": file, "system": ""})
    add_notes([{"note_id": n, "text": f"Visit {n}. Her toe is hot."} for n in range(11)])
    browser_of(lead).post(reverse("coding:from_terminology", args=[project.pk]))
    run_jobs()
    page = browser_of(coder).get(reverse("coding:next", args=[project.pk]), follow=True)
    [(line, quotes)] = page.context["lines"]
    assert (line.suggestion.title, quotes) == ("Gout", ["toe is hot"]) and "From the terminology alone" in page.text

    *finished, waiting = Chart.objects.order_by("pk")
    for chart in finished:
        actions.decide(coder, queries.lines(chart)[0].suggestion, "accepted")
        actions.finish(coder, chart, chart.newest_note_id)
    actions.start_training(lead, project, 1)
    run_jobs()
    best = queries.lines(waiting)[0].suggestion
    assert best.version.trained_on.startswith("10 coded encounters") and best.related


def test_training_goes_on_after_its_worker_dies_from_the_encounters_that_it_began_with(
    train, project, lead, add_notes, browser_of, monkeypatch
):
    monkeypatch.setattr(fitting, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    steps, step, client = [], Learner.step, browser_of(lead)

    def dying(*arguments):
        steps.append(None)
        if len(steps) == 25:
            raise SystemExit
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", dying)
    with pytest.raises(SystemExit):
        train()
    job = Job.objects.get(kind="train_coding")
    assert len(client.get(reverse("coding:training", args=[project.pk, job.pk])).context["curve"]) == 1
    add_notes([{"note_id": "late", "text": "Has gout."}], [{"note_id": "late", "code": "M10"}])
    Job.objects.filter(pk=job.pk).update(lease_until=timezone.now())
    sweep()
    run_jobs()
    version = ModelVersion.objects.get()
    assert len(steps) == 41 and version.trained_on.startswith("20 coded")
    page = client.get(reverse("coding:model", args=[project.pk, version.pk]))
    assert len(page.context["curve"]) == 2 and page.text.count(">Kept<") == 1


def test_imported_evidence_is_stored_once_and_teaches(project, add_notes):
    rows = [{"note_id": "a", "code": "R42", "spans": spans} for spans in ("2 5;10 16", "2 5;10 16", "10 99")]
    source = add_notes([{"note_id": "a", "text": "😀 Got the shakes."}], rows)
    assert [(row.row, row.reason[:20]) for row in source.rejected_rows.all()] == [(3, "spans runs past the ")]
    [encounter] = teaching.coded_encounters(project.pk)
    assert Evidence.objects.count() == 1 and encounter.evidence == {(("ICD10CM", "R42"), "Got shakes")}


def test_a_decision_is_saved_once_and_superseded_by_the_next(chart, coder, project, browser_of):
    client, suggestion = browser_of(coder), queries.lines(chart)[0].suggestion
    url = reverse("coding:decide", args=[project.pk, chart.pk, suggestion.pk])
    for outcome in ("accepted", "accepted", "rejected"):
        client.post(url, {"outcome": outcome})
    assert client.post(url, {"outcome": "banana"}).status_code == 422
    assert [decision.outcome for decision in Decision.objects.order_by("pk")] == ["accepted", "rejected"]
    assert not queries.lines(chart)[0].is_accepted


def test_finishing_needs_every_suggested_code_decided(chart, coder, project, lead, browser_of):
    with pytest.raises(InputError, match="Still open: J45"):
        actions.finish(coder, chart, chart.newest_note_id)
    settle(coder, chart)
    actions.finish(coder, chart, chart.newest_note_id)
    assert not queries.queue(coder, project).exists()
    assert "J45" in browser_of(lead).get(reverse("coding:overview", args=[project.pk])).text
    with pytest.raises(InputError, match="Reopen"):
        actions.decide(coder, queries.lines(chart)[0].suggestion, "rejected")
    actions.reopen(coder, chart)
    assert queries.queue(coder, project).exists()


def test_a_new_model_keeps_the_coders_decisions(chart, coder, train, lead, project):
    settle(coder, chart)
    version = train()
    assert Chart.objects.get().version != version
    actions.suggest_with(lead, project, version)
    run_jobs()
    best = queries.lines(chart)[0]
    assert (best.suggestion.version, best.is_accepted) == (version, True)
    assert best.decision.suggestion.version != version


def test_a_new_note_reopens_a_finished_encounter(chart, coder, project, add_notes):
    seen = chart.newest_note_id
    settle(coder, chart)
    actions.finish(coder, chart, seen)
    add_notes([visit("c", "2026-05-03", "Has gout.")])
    assert list(queries.queue(coder, project)) == [chart]
    settle(coder, chart)
    with pytest.raises(InputError, match="A new note"):
        actions.finish(coder, chart, seen)


def test_an_encounter_whose_codes_are_imported_leaves_the_queue(chart, coder, project, add_notes):
    add_notes(None, [{"encounter_id": "E", "code": "J45"}])
    assert not queries.queue(coder, project).exists()
