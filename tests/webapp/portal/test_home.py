from django.urls import reverse

from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE
from webapp.accounts import actions as accounts


def test_the_next_step_moves_on_as_the_lead_works(project, lead, browser_of, add_notes):
    def next_page():
        return browser_of(lead).get(reverse("portal:next_step", args=[project.pk])).url

    assert next_page() == reverse("notes:import", args=[project.pk])
    add_notes([{"text": "Heart failure."}])
    assert next_page() == reverse("studies:list", args=[project.pk])
    study = studies.create(lead, project, HEART_FAILURE)
    assert next_page() == reverse("screening:overview", args=[project.pk, study.pk])


def test_a_project_for_coding_is_not_told_to_start_a_study(project, lead, member, browser_of, add_notes):
    member("coder")
    overview = reverse("portal:project", args=[project.pk])
    assert browser_of(lead).get(overview).context["next_step"].title == "Import notes"
    add_notes([{"text": "Heart failure."}])
    assert "Setting up" not in browser_of(lead).get(overview).text
    studies.create(lead, project, HEART_FAILURE)
    assert browser_of(lead).get(overview).context["next_step"].title == "Review the flagged patients"


def test_only_the_administrator_is_asked_for_a_lead_and_only_until_there_is_one(
    project, administrator, member, browser_of
):
    link = reverse("accounts:name_lead", args=[project.pk])
    assert link not in browser_of(member("coder")).get("/").text
    assert link in browser_of(administrator).get("/").text
    accounts.name_lead(administrator, project, "someone", "")
    assert link not in browser_of(administrator).get("/").text
