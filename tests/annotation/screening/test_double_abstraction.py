import json
import re
from collections import defaultdict
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import lxml.html
import pytest
from django.urls import reverse
from django.utils import timezone

from annotation.screening.actions import deciding, recruiting
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.actions.referring import send_for_review
from annotation.screening.double import drawing, queries, recording, resolving
from annotation.screening.form import actions as fields
from annotation.screening.form.abstraction import Entries, form_of
from annotation.screening.form.spec import FieldKind, FieldSpec
from annotation.screening.models import Candidate, Decision, SecondFinding, SecondSeat, Standing
from annotation.studies.actions import create
from annotation.studies.definitions import Definition
from ml.corpus.notes import NoteRecord
from ml.criteria.criteria import Criteria
from ml.errors import InputError
from tests.routes import ROUTES, address
from tests.support import run_jobs
from webapp.accounts import actions as accounts
from webapp.accounts import tokens
from webapp.notes.actions.importing import import_now
from webapp.notes.models import Blind, Note, Patient
from webapp.notes.viewer import open_note
from webapp.portal import erasure
from webapp.portal.api import LISTINGS_BY_SLUG
from webapp.review.saves import OutOfDateError

TEXT = "Has CHF. LVEF 25% today, and an EF of 40% last year."
SPECS = [
    FieldSpec("ef", "Lowest EF", FieldKind.RANGE, unit="%", proposed_from_value="ef", proposal_rule="lowest"),
    FieldSpec("device", "Has a device", FieldKind.YES_NO),
    FieldSpec("maker", "Maker", FieldKind.TEXT, shown_if="[device] = '1'", is_required=True),
    FieldSpec("twice", "Twice the EF", FieldKind.COMPUTED, formula="2 * [ef_low]"),
]


@pytest.fixture
def study(lead, project):
    return create(lead, project, Definition("Heart failure", ["CHF"], [], ""))


@pytest.fixture
def keys(study, lead):
    """The key of each field, by its name. Every decided patient is drawn."""
    drawing.set_share(lead, study, 100)
    return {spec.name: fields.add_field(lead, study, spec).key for spec in SPECS}


@pytest.fixture
def second_nurse(member):
    return member("abstractor")


@pytest.fixture
def seat():
    return lambda patient: SecondSeat.objects.get(candidate__patient__identifier=patient)


@pytest.fixture
def entries(study, keys):
    return lambda **values: form_of(study).complete(
        Entries({keys[name]: value for name, value in values.items()}), is_case=False
    )


@pytest.fixture
def record(second_nurse, seat):
    def run(patient, outcome, by=second_nurse, **details):
        seen = list(Note.objects.filter(patient__identifier=patient, is_current=True).values_list("pk", flat=True))
        details = FindingDetails(**{"evidence": seen[:1], **details})
        return recording.save_second_finding(by, seat(patient), outcome, seen, details, seat(patient).second_id)

    return run


@pytest.fixture
def resolve(lead, seat, keys):
    def run(patient, **sides):
        shown = seat(patient)
        sides = {keys.get(name, name): side for name, side in sides.items()}
        seen = {"decision_id_seen": shown.candidate.decision_id, "finding_id_seen": shown.second_id}
        return resolving.resolve(lead, shown, sides, **seen)

    return run


def opened(client, address, form_path):
    """Returns a page, which can send its form as a browser would."""
    page = client.get(address, follow=True)
    form = lxml.html.fromstring(page.text).xpath(form_path)[0]
    sent = defaultdict(list)
    for name, value in form.form_values():
        sent[name].append(value)

    def save(**typed):
        return client.post(form.action, {**sent, **typed}, follow=True)

    return SimpleNamespace(text=page.text, save=save)


def waiting_for(user, study):
    return [each.candidate.patient.identifier for each in queries.queue(user, study)]


def figures(client, url):
    context = client.get(url("double")).context
    return {row.spec.name: (row.agreed, row.compared) for row in context["agreements"]}


def test_each_patient_has_one_chance_of_being_drawn(study, lead, patients, decide):
    patients(**{f"p{number}": TEXT for number in range(40)})
    for number in range(20):
        decide(f"p{number}", "not_a_case")
    drawing.set_share(lead, study, 50)
    drawing.DoubleSetup.objects.update(seed=1)
    for number in range(20):
        decide(f"p{number}", "case")
    assert not SecondSeat.objects.exists()
    for number in range(20, 40):
        decide(f"p{number}", "case")
    as_decided = SecondSeat.objects.count()
    earlier = drawing.draw_from_decided(lead, study)
    assert 2 <= as_decided <= 18 and 2 <= earlier <= 18
    assert drawing.draw_from_decided(lead, study) == 0

    drawing.set_share(lead, study, 100)
    assert drawing.draw_from_decided(lead, study) == 40 - as_decided - earlier
    drawing.set_share(lead, study, 50)
    assert SecondSeat.objects.count() == as_decided + earlier
    with pytest.raises(InputError, match="between 0% and 100%"):
        drawing.set_share(lead, study, 101)


def test_no_one_who_decided_or_asked_is_the_second(keys, study, patients, decide, record, nurse, second_nurse, member):
    asker = member("abstractor", "physician")
    patients(a=TEXT)
    decide("a", "asked", by=asker, reason="Is it?")
    assert not SecondSeat.objects.exists()
    decide("a", "case")
    assert [waiting_for(each, study) for each in (asker, nurse, second_nurse)] == [[], [], ["a"]]
    with pytest.raises(OutOfDateError, match="no longer open"):
        record("a", "case", by=nurse)


def test_the_second_nurse_works_blind_and_changes_nothing(
    keys, entries, patients, decide, candidate, seat, second_nurse, browser_of, url
):
    patients(a=TEXT)
    first = decide("a", "case", reason="Xyzzy", onset=date(2019, 3, 4), entries=entries(device="1", maker="Plugh"))
    client = browser_of(second_nurse)
    assert url("second_next") in client.get(reverse("portal:home"), follow=True).text
    desk = opened(client, url("second_next"), "//form[@class='fill']")
    assert "LVEF 25%" in desk.text and f"{keys['ef']}_proposed" in desk.text
    assert not any(word in desk.text for word in ("Xyzzy", "Plugh", "2019-03-04", first.created_by.username))

    assert "Saved: Not a case" in desk.save(outcome="not_a_case", **{keys["ef"]: "25"}).text
    desk.save(outcome="not_a_case", **{keys["ef"]: "25"})
    assert SecondFinding.objects.get().proposals == {keys["ef"]: True}
    assert (candidate("a").decision, candidate("a").standing, seat("a").first) == (first, Standing.CASE, first)
    desk.save(outcome="case")
    assert seat("a").second.outcome == "not_a_case"
    opened(client, url("second_seat", seat("a")), "//form[@class='fill']").save(outcome="case")
    assert seat("a").second.outcome == "case"


def test_whatever_shows_the_first_nurses_answers_bars_the_second(
    keys, entries, study, project, patients, decide, candidate, seat, member, browser_of
):
    """Every page, API list and export, as someone who has every role."""
    patients(MRNa=TEXT)
    decide("MRNa", "case", reason="Xyzzy", entries=entries(device="1", maker="Plugh"))
    user = member("abstractor", "lead", "physician", "coder")
    client = browser_of(user)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(user, 'A test', 1)}"
    case = candidate("MRNa")
    ids = {"project_id": project.pk, "study_id": study.pk, "candidate_id": case.pk, "id": case.pk, "key": "outcome"}
    ids |= {"seat_id": seat("MRNa").pk, "note_id": Note.objects.get().pk, "patient_id": case.patient_id}
    urls = [address(route, ids) for route in ROUTES if "GET" in route.methods and "projects/<" in route.pattern]
    urls += [reverse("portal:export", args=[project.pk, name, "csv"]) for name in LISTINGS_BY_SLUG]
    telling = 0
    for url in urls:
        SecondSeat.objects.update(first_decided_at=timezone.now())
        body = client.get(url).getvalue().decode(errors="ignore")
        lists_cases = "MRNa" in body and re.search("recruit|cohort|screening/", url)
        if lists_cases or "Xyzzy" in body or "Plugh" in body:
            telling += 1
            assert waiting_for(user, study) == [], url
    assert telling >= 8


def test_a_patient_who_is_held_is_lost_by_looking_but_not_by_having_looked_before(
    keys, study, patients, decide, candidate, second_nurse, lead, browser_of, url
):
    patients(a=TEXT)
    client = browser_of(second_nurse)
    client.get(url("patients"))
    decide("a", "case")
    desk = opened(client, url("second_next"), "//form[@class='fill']")
    assert browser_of(lead).get(url("double")).context["left_to_no_one"] == 0
    client.get(url("candidate", candidate("a")))
    assert "no longer open" in desk.save(outcome="case").text
    assert not SecondFinding.objects.exists()
    assert browser_of(lead).get(url("double")).context["left_to_no_one"] == 1


def test_seeing_a_case_come_back_in_the_queue_bars(keys, study, add_notes, decide, second_nurse, browser_of, url):
    add_notes([{"patient_id": name, "note_id": name, "text": TEXT} for name in "ab"])
    decide("a", "case")
    add_notes([{"patient_id": "a", "note_id": "a", "text": f"{TEXT} Amended."}])
    assert waiting_for(second_nurse, study) == []
    other = Candidate.objects.get(patient__identifier="b")
    assert "A case whose notes have changed" in browser_of(second_nurse).get(url("candidate", other)).text
    decide("a", "case")
    assert waiting_for(second_nurse, study) == []


def test_seeing_a_verdict_as_another_studys_second_abstractor_bars_only_here(
    keys, study, lead, project, nurse, second_nurse, patients, decide, browser_of
):
    patients(a=TEXT)
    decide("a", "case")
    criteria = Criteria.from_json({"include": [{"kind": "cases", "condition": study.condition}]})
    other = create(lead, project, Definition("Low EF", ["LVEF"], [], "", criteria))
    drawing.set_share(lead, other, 100)
    run_jobs()
    note_ids = [Note.objects.get().pk]
    deciding.decide(nurse, Candidate.objects.get(study=other), "case", note_ids, FindingDetails(evidence=note_ids))
    assert waiting_for(second_nurse, study) == ["a"]
    browser_of(second_nurse).get(reverse("screening:second_next", args=[project.pk, other.pk]), follow=True)
    assert (waiting_for(second_nurse, study), waiting_for(second_nurse, other)) == ([], ["a"])


def test_a_resolution_counts_as_shown_the_flags_that_only_the_second_saw(
    keys, study, add_notes, nurse, candidate, record, resolve
):
    add_notes([{"patient_id": "a", "note_id": name, "text": TEXT} for name in "xy"])
    shown_id, passed_over_id = Note.objects.order_by("pk").values_list("pk", flat=True)
    details = FindingDetails(not_shown_ids=[passed_over_id], passes_over=True, onset=date(2020, 1, 1))
    assert deciding.decide(nurse, candidate("a"), "not_a_case", [shown_id], details).flags_not_shown == [passed_over_id]
    record("a", "case")
    resolve("a", outcome="first", onset="first")
    assert (candidate("a").decision.flags_not_shown, candidate("a").standing) == ([], Standing.NOT_A_CASE)


def test_agreement_and_its_patients(keys, entries, patients, decide, record, lead, browser_of, url):
    patients(**dict.fromkeys("abcde", TEXT))
    for name, first, second in [
        ("a", {"ef": "35", "device": "0"}, {"ef": "35.0", "device": "0"}),
        ("b", {"ef": "25 to 30", "device": "1", "maker": "Acme"}, {"ef": "25", "device": "1", "maker": "ACME"}),
        ("c", {"device": "0"}, {}),
    ]:
        decide(name, "case", entries=entries(**first))
        record(name, "case", entries=entries(**second))
    decide("d", "case", entries=entries(ef="20"))
    record("d", "not_a_case")
    decide("e", "not_a_case")
    record("e", "not_a_case")
    client = browser_of(lead)
    assert figures(client, url) == {"outcome": (4, 5), "ef": (1, 2), "device": (2, 3), "maker": (1, 1), "twice": (2, 2)}
    page = client.get(url("double"))
    kappas = {row.spec.name: row.kappa["value"] for row in page.context["agreements"] if row.kappa}
    assert kappas == pytest.approx({"outcome": 6 / 11, "device": 0.5})
    assert "80% (4 of 5; 38–96%)" in page.text
    assert [str(row.seat.candidate.patient) for row in page.context["page"]] == ["b", "c", "d"]
    behind = client.get(url("double_agreement", keys["ef"])).context["page"]
    assert [(row.first_in_words, row.second_in_words) for row in behind] == [("25 to 30%", "25%"), ("35%", "35.0%")]

    Blind.objects.create(user=lead, note=Note.objects.get(patient__identifier="d"))
    assert figures(client, url)["outcome"] == (4, 4)
    assert (
        client.get(
            url("double_resolution", SecondSeat.objects.get(second__outcome="not_a_case", first__outcome="case"))
        ).status_code
        == 404
    )


def test_proposals_are_counted_over_the_standing_decisions(keys, patients, desk, lead, member, browser_of, url):
    member("physician")
    patients(**dict.fromkeys("abc", TEXT))
    desk("a").save("case", **{keys["ef"]: "40"})
    desk("a").save("case", **{keys["ef"]: "25"})
    desk("a").save("asked", reason="Is it?")
    assert Candidate.objects.get(patient__identifier="a").standing == Standing.CASE_ASKED
    desk("b").save("case", **{keys["ef"]: "40"})
    desk("c").save("not_a_case")
    client = browser_of(lead)
    [(_, _, row)] = client.get(url("double")).context["acceptances"]
    assert (row.accepted, row.proposed, row.accepted_for_cases, row.proposed_for_cases) == (1, 3, 1, 2)
    rows = client.get(url("double_proposals", keys["ef"]) + "?cases").context["rows"]
    assert [(was_accepted, words) for _, was_accepted, words in rows] == [(False, "40%"), (True, "25%")]


def test_a_resolution_is_a_new_decision_of_the_chosen_answers(
    keys, entries, patients, decide, record, seat, candidate, lead, member, browser_of, url
):
    patients(a=TEXT)
    span = [Note.objects.get().pk, 9, 17]
    first = decide("a", "case", reason="Sure.", entries=entries(ef="40", device="1", maker="Acme"))
    second = record("a", "case", entries=replace(entries(ef="25", device="0"), quotes={keys["ef"]: [span]}))
    client = browser_of(lead)
    before = figures(client, url)
    page = opened(client, url("double_resolution", seat("a")), "//main//form")
    assert "<q>LVEF 25%</q>" in page.text
    assert "Choose an answer for “Has a device”" in page.save(**{keys["ef"]: "second"}).text
    lacking = {keys["ef"]: "second", keys["device"]: "first", keys["maker"]: "second"}
    assert "A case needs these filled in: Maker" in page.save(**lacking).text

    chosen = {keys["ef"]: "second", keys["device"]: "second", keys["maker"]: "first"}
    assert "Resolved a." in page.save(**chosen).text and "Resolved a." in page.save(**chosen).text
    decision = candidate("a").confirmation
    assert list(Decision.objects.order_by("pk")) == [first, decision] and decision.is_resolution
    assert decision.values == {keys["ef"]: "25", keys["device"]: "0", keys["twice"]: "50"}
    assert (decision.quotes, decision.reason, decision.created_by) == ({keys["ef"]: [span]}, "Sure.", lead)
    assert (seat("a").first, seat("a").second, figures(client, url)) == (first, second, before)
    assert not client.get(url("double")).context["page"]
    with pytest.raises(OutOfDateError, match="no longer open"):
        record("a", "not_a_case")
    assert (
        browser_of(member("viewer")).post(url("double_resolution", seat("a")), {"after": 1, "finding": 1}).status_code
        == 403
    )


def test_a_later_decision_is_resolved_and_the_figures_keep_the_original(
    keys, patients, decide, record, seat, candidate, lead, browser_of, url
):
    patients(a=TEXT)
    decide("a", "case")
    record("a", "not_a_case")
    client = browser_of(lead)
    page = opened(client, url("double_resolution", seat("a")), "//main//form")
    latest = decide("a", "not_a_case")
    refused = page.save(outcome="first").text
    assert "Not saved. A decision was saved" in refused and "nothing to resolve" in refused
    assert candidate("a").decision == latest and figures(client, url) == {"outcome": (0, 1)}
    assert not client.get(url("double")).context["page"]


def test_a_resolution_is_refused_if_the_second_finding_has_changed(
    keys, patients, decide, record, seat, lead, browser_of, url
):
    patients(a=TEXT)
    decide("a", "case")
    record("a", "not_a_case")
    page = opened(browser_of(lead), url("double_resolution", seat("a")), "//main//form")
    record("a", "not_a_case", reason="On second thought.")
    assert "has changed their finding" in page.save(outcome="second").text


def test_an_enrolled_patient_cannot_be_resolved_away(keys, patients, decide, record, resolve, candidate, nurse):
    patients(a=TEXT)
    decide("a", "case")
    record("a", "not_a_case")
    for stage in ("approached", "enrolled"):
        recruiting.recruit(nurse, candidate("a"), stage)
    with pytest.raises(InputError, match="is enrolled"):
        resolve("a", outcome="second")


def test_amended_notes(keys, add_notes, decide, record, resolve, candidate, second_nurse, browser_of, url):
    add_notes([{"patient_id": "a", "note_id": "n", "text": TEXT}])
    decide("a", "not_a_case")
    desk = opened(browser_of(second_nurse), url("second_next"), "//form[@class='fill']")
    add_notes([{"patient_id": "a", "note_id": "n", "text": f"{TEXT} Amended."}])
    decide("a", "not_a_case")
    assert "was amended since you opened" in desk.save(outcome="case").text

    record("a", "case")
    add_notes([{"patient_id": "a", "note_id": "n", "text": f"{TEXT} Amended again."}])
    with pytest.raises(OutOfDateError, match="back for review"):
        resolve("a", outcome="second")
    decide("a", "not_a_case")
    resolve("a", outcome="second")
    assert candidate("a").standing == Standing.CASE_TO_RECHECK


def test_having_seen_a_patient_still_bars_after_a_merge(
    keys, study, add_files, patients, decide, member, second_nurse, browser_of, url
):
    patients(old=TEXT, new="Gout.")
    decide("old", "case")
    browser_of(second_nurse).get(url("patients"))
    add_files({"feed.hl7": "MSH|^~\\&|EHR||||20260105||ADT^A40|1|P|2.5\rPID|||new^^^^MR\rMRG|old^^^^MR\r"})
    decide("new", "case")
    assert (waiting_for(second_nurse, study), waiting_for(member("abstractor"), study)) == ([], ["new"])


def test_sending_a_decided_patient_for_review_bars(keys, study, patients, decide, second_nurse):
    # A rejected patient goes back to the queue, so one who stayed open to the sender would be known for a case.
    patients(a=TEXT, b=TEXT)
    notes = {note.patient.identifier: open_note(second_nurse, note).note for note in Note.objects.all()}
    send_for_review(second_nurse, study, notes["a"], "Before any decision")
    decide("a", "case")
    decide("b", "case")
    send_for_review(second_nurse, study, notes["b"], "After it")
    assert waiting_for(second_nurse, study) == ["a"]


def test_erasure_takes_the_reasons_that_may_quote_a_note(
    keys, project, lead, add_notes, decide, record, resolve, administrator
):
    add_notes([{"patient_id": "wrong", "note_id": name, "text": TEXT} for name in ("own", "misfiled")])
    decide("wrong", "case")
    record("wrong", "not_a_case", reason="A quote.")
    assert resolve("wrong", outcome="second").reason == "A quote."
    import_now(lead, project, [NoteRecord("misfiled", "right", "visit", TEXT)], is_confirmed=True)
    erasure.erase_patient(administrator, Patient.objects.get(identifier="right"))
    assert SecondFinding.objects.get().reason == "" and not Decision.objects.exclude(reason="").exists()
    erasure.erase_patient(administrator, Patient.objects.get(identifier="wrong"))
    assert not SecondSeat.objects.exists() and not SecondFinding.objects.exists()


def test_a_patient_is_held_by_one_nurse_until_they_lose_the_role(
    keys, study, project, lead, patients, decide, record, seat, member, second_nurse, browser_of, url
):
    patients(a=TEXT, b=TEXT, c=TEXT)
    for name in "abc":
        decide(name, "case")
    record("a", "case")
    browser_of(second_nurse).get(url("second_next"))
    third = member("abstractor")
    Blind.objects.create(user=third, note=Note.objects.get(patient__identifier="c"))
    assert waiting_for(third, study) == []
    accounts.set_roles(lead, project, second_nurse, ["viewer"])
    assert waiting_for(third, study) == ["b"] and seat("a").second.created_by == second_nurse


def test_the_listing_and_its_export(keys, entries, study, project, patients, decide, record, resolve, lead, browser_of):
    patients(a=TEXT, unread=TEXT)
    decide("a", "case", entries=entries(ef="40"))
    decide("unread", "case")
    record("a", "case", entries=entries(ef="25"))
    client = browser_of(lead)
    export = reverse("portal:export", args=[project.pk, "double-abstractions", "jsonl"]) + f"?study={study.pk}"
    assert json.loads(client.get(export).getvalue())["resolution"] is None
    assert client.get(export.replace("jsonl", "xlsx")).getvalue().startswith(b"PK")
    resolution = resolve("a", ef="second")
    headers = {"Authorization": f"Bearer {tokens.create(lead, 'A test', 1)}"}
    [row] = client.get(f"/api/v1/projects/{project.pk}/double-abstractions/", headers=headers).json()["results"]
    assert (row["first_values"], row["second_values"]) == ({"ef": "40", "twice": "80"}, {"ef": "25", "twice": "50"})
    assert (row["patient_id"], row["differences"], row["resolution"]) == ("a", ["ef"], resolution.pk)


def test_a_result_that_is_added_between_the_two_abstractions_is_no_disagreement(
    entries, study, lead, patients, decide, record, add_field, browser_of, url, listed_by_api
):
    patients(a=TEXT)
    decide("a", "case", entries=entries(ef="25"))
    reduced = add_field("Reduced", "computed", formula="[ef_high] <= 40")
    record("a", "case", entries=entries(ef="25"))
    [compared] = browser_of(lead).get(url("double_agreement", reduced.key)).context["page"]
    assert (compared.first, compared.second) == ("1", "1")
    [row] = listed_by_api("double-abstractions")
    assert row["first_values"] == row["second_values"] == {"ef": "25", "twice": "50", "reduced": "1"}
