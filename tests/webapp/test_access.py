"""Who may reach each page and API method. A route that this table lacks fails the test."""

import re

import pytest
from django.template.backends.django import Template
from django.test import Client
from drf_spectacular.generators import SchemaGenerator

from tests.routes import NO_SUCH_ID, ROUTES, address, ids_of
from tests.worked import work_through
from webapp.accounts import tokens
from webapp.accounts.actions import create_project
from webapp.accounts.models import Role

pytestmark = pytest.mark.postgresql_in_ci

ROLES = set(Role.values)
SIGNED_IN = {*ROLES, "outsider", "administrator"}
ANYONE = {*SIGNED_IN, "stranger"}
OVERSEERS = {"lead", "viewer"}
# By the route's name, with an API route's method before it.
WHO_MAY = [
    (
        ANYONE,
        """portal:health accounts:sign_in accounts:state accounts:try_demo accounts:setup accounts:choose_password
        openid_connect_login openid_connect_callback GET api:root GET api:schema GET api:docs""",
    ),
    (
        SIGNED_IN,
        """portal:home accounts:sign_out accounts:change_password accounts:email accounts:tokens accounts:revoke_token
        GET api:projects""",
    ),
    (
        {"administrator"},
        """accounts:administration accounts:account accounts:name_lead catalogue:releases catalogue:remove portal:status
        portal:export_log portal:find_patient portal:who_saw portal:export_readings portal:erase_patient
        portal:allow_imports portal:erase_project portal:release_jobs portal:cancel_release_job""",
    ),
    (ROLES, "send_for_review"),
    ({"administrator", "lead"}, "accounts:password_link"),
    # The phrase list is the whole site's, and the outsider leads another project.
    ({"administrator", "lead", "outsider"}, "catalogue:add_phrase catalogue:remove_phrase"),
    ({"administrator", "coder", "outsider", *OVERSEERS}, "catalogue:phrases"),
    (
        {"lead"},
        """portal:exports portal:export accounts:people accounts:roles accounts:take_role
        jobs:cancel notes:import notes:preview notes:forecast notes:undo
        notes:watch notes:export registry:copy studies:new studies:edit studies:reading gold:new_round gold:import
        screening:add_criterion screening:change_criterion
        screening:data screening:export_redcap screening:export_tidy screening:import_dictionary
        studies:add_newer_terms
        studies:new_value studies:change_value studies:remove_value screening:double_draw
        definition_files:template definition_files:import definition_files:export
        gold:replace gold:remove gold:close gold:adjudicator gold:freeze screening:start
        screening:settings screening:retire_field screening:export_log screening:export_cohort screening:import_labels
        screening:use_model screening:close_audit coding:use_model coding:compare coding:add_code_book
        coding:hand_offs coding:cancel_audits POST api:hand-offs-prepare POST api:coding-audits-draw
        coding:turn_retraining_on coding:turn_retraining_off coding:accept_correction coding:dismiss_correction
        POST api:coding-trainings-turn-on POST api:coding-trainings-turn-off
        coding:pause coding:resume coding:suggest_again coding:cancel_audit
        POST api:models-pause-coding POST api:models-resume-coding POST api:models-suggest-again
        GET api:people-list GET api:people-detail POST api:notes-list POST api:notes-batch POST api:imports-undo
        POST api:studies-list PUT api:studies-detail POST api:studies-train POST api:studies-use-model
        screening:use_terms POST api:studies-use-terms screening:new_field screening:edit_field screening:move_field
        POST api:rounds-freeze POST api:jobs-cancel POST api:models-train-coding POST api:models-use-for-coding""",
    ),
    (
        OVERSEERS,
        """portal:project portal:next_step
        jobs:list jobs:job notes:list notes:note notes:import_report registry:list studies:list
        studies:study gold:rounds gold:round gold:round_notes gold:gold_set gold:gold_set_notes screening:overview
        screening:classifiers screening:model screening:report screening:mistakes screening:mistake screening:audits
        screening:form
        screening:export_flow notes:newer_counts
        screening:audit coding:overview coding:dashboard coding:training coding:model GET api:notes-results
        POST api:notes-search GET api:notes-list GET api:notes-detail GET api:imported-codes-list
        GET api:diagnoses-list GET api:diagnoses-detail notes:unread studies:values screening:criteria
        screening:double screening:double_agreement screening:double_proposals screening:double_resolution
        GET api:double-abstractions-list GET api:double-abstractions-detail
        GET api:imported-codes-detail GET api:imports-list GET api:imports-detail GET api:rejected-rows-list
        GET api:rejected-rows-detail GET api:studies-list GET api:studies-detail GET api:ratings-list
        GET api:ratings-detail GET api:gold-sets-list GET api:gold-sets-detail GET api:gold-labels-list
        GET api:gold-labels-detail GET api:flags-list GET api:flags-detail GET api:audits-list GET api:audits-detail
        GET api:classifier-errors-list GET api:classifier-errors-detail GET api:models-list GET api:models-detail
        GET api:hand-offs-list GET api:hand-offs-detail GET api:coding-audits-list GET api:coding-audits-detail
        coding:learning GET api:coding-trainings-list GET api:coding-trainings-detail
        GET api:jobs-list GET api:jobs-detail""",
    ),
    (
        {"physician"},
        """gold:next gold:seat gold:rate gold:put_off gold:mark gold:undo gold:rule review:next_question review:question
        gold:undo_ruling review:answer POST api:rounds-next POST api:rounds-rate""",
    ),
    ({"physician", *OVERSEERS}, "gold:next_disputed gold:compare GET api:rounds-list GET api:rounds-detail"),
    (
        {"abstractor"},
        """screening:next screening:decide screening:audit_next screening:audit_read screening:draft
        POST api:candidates-decide""",
    ),
    ({"abstractor"}, "screening:second_next screening:second_seat screening:second_save screening:second_more_notes"),
    ({"abstractor", "lead"}, "screening:recruit POST api:candidates-recruit"),
    (
        {"abstractor", *OVERSEERS},
        """screening:candidate screening:recruitment screening:audit_seat screening:patients screening:find
        screening:more_notes screening:audit_more_notes
        GET api:candidates-list GET api:candidates-detail GET api:candidates-notes""",
    ),
    (
        {"coder"},
        """coding:next coding:edit coding:ready coding:search coding:hold coding:finalise coding:reopen
        coding:draft coding:next_audit coding:start_audit coding:read_audits
        POST api:encounters-modifiers POST api:encounters-stay POST api:encounters-start-audit
        POST api:encounters-accept POST api:encounters-reject POST api:encounters-override
        POST api:encounters-principal POST api:encounters-finalise POST api:encounters-reopen""",
    ),
    (
        {"coder", *OVERSEERS},
        """coding:worklist coding:chart coding:dock coding:history GET api:encounters-sheet GET api:encounters-list
        GET api:encounters-detail GET api:suggestions-list GET api:suggestions-detail GET api:final-codes-list
        coding:audits GET api:claims-list GET api:claims-detail
        GET api:final-codes-detail GET api:coding-decisions-list GET api:coding-decisions-detail""",
    ),
]
TABLE = {name: who for who, names in WHO_MAY for name in re.findall(r"(?:[A-Z]+ )?[a-z]\S+", names)}


def client_of(user):
    client = Client(headers={"Authorization": f"Bearer {tokens.create(user, 'A test', 1)}"})
    client.force_login(user)
    return client


@pytest.fixture
def quick_replies(settings, monkeypatch):
    """Skip work that has no bearing on who gets in, and that thousands of requests would each repeat."""
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.cache"
    monkeypatch.setattr(SchemaGenerator, "get_schema", lambda *args, **kwargs: {})
    render = Template.render
    drawn = set()

    def render_costly_pages_once(template, *args, **kwargs):
        name = template.origin.template_name
        if name in drawn and name in ("403.html", "404.html", "catalogue/phrases.html"):
            return ""
        drawn.add(name)
        return render(template, *args, **kwargs)

    monkeypatch.setattr(Template, "render", render_costly_pages_once)


def test_each_route_opens_to_its_people_alone(project, member, administrator, quick_replies):
    """No id but the project's and a newcomer's names anything, so that whoever gets in changes nothing."""
    assert {route.key for route in ROUTES} == set(TABLE)
    people = {role: member(role) for role in ROLES}
    people |= {"outsider": member("lead", to=create_project(None, "Renal")), "administrator": administrator}
    clients = {"stranger": Client()} | {who: client_of(user) for who, user in people.items()}
    ids = {"project_id": project.pk, "user_id": member("coder").pk}
    for route in ROUTES:
        url = address(route, ids)
        for method in route.methods:
            if (route.name, method) == ("accounts:sign_out", "POST"):
                continue
            replies = {who: client.generic(method, url) for who, client in clients.items()}
            refused = {who for who, reply in replies.items() if is_refusal(reply, route, who)}
            if any(reply.status_code == 405 for reply in replies.values()):
                assert {reply.status_code for who, reply in replies.items() if who not in refused} == {405}, url
            else:
                assert ANYONE - refused == TABLE[route.key], f"{method} {url}"


def is_refusal(reply, route, who):
    if who == "stranger":
        return reply.status_code == 401 or reply.get("Location", "").startswith("/sign-in/?next=")
    # To an outsider, a project that is not theirs does not exist.
    is_outsider = who in ("outsider", "administrator") and "projects/<" in route.pattern
    return reply.status_code == (404 if is_outsider else 403)


def test_no_id_from_another_project_opens_through_ones_own(project, member, quick_replies):
    theirs = work_through(project)
    other_project = create_project(None, "Renal")
    client, insider = client_of(member(*ROLES, to=other_project)), client_of(theirs.user)
    routes_with_two_ids = [route for route in ROUTES if len(re.findall("<(?:int|id):", route.pattern)) > 1]
    assert len(routes_with_two_ids) > 80
    for route in routes_with_two_ids:
        ids = ids_of(theirs)
        if "<id:id>" in route.pattern:
            rows = insider.get(address(route, ids).partition(str(NO_SUCH_ID))[0]).json()["results"]
            ids |= {"id": rows[0]["id"]} if rows else {}
        url = address(route, ids | {"project_id": other_project.pk})
        statuses = {client.generic(method, url).status_code for method in route.methods}
        # The API may find the empty body at fault first.
        assert statuses - {405} == {404} or (route.key.startswith(("POST", "PUT")) and statuses == {400}), url


@pytest.mark.parametrize("path", ["coding/", "studies/{study}/classifiers/"])
def test_a_viewer_cannot_start_training(project, study, invented, member, browser_of, path):
    url = f"/projects/{project.pk}/{path.format(study=study.pk)}"
    assert (
        browser_of(member("viewer")).post(url, {"minutes": 1, "preset": "small", "source": "codes"}).status_code == 403
    )
