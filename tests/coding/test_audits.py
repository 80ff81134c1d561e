"""A second coder's audit, from the lead's draw to what is exported and learned from."""

import pytest
from django.urls import reverse

from coding import queries, teaching
from coding.actions import auditing, charts
from coding.actions.erasing import erase_quotes
from coding.actions.handing_off import hand_off
from coding.audits.accuracy import accuracy_by_coder
from coding.audits.picking import AuditDraw
from coding.models import Chart, CodingAudit
from ml.errors import InputError
from tests.coding.edits import (
    accept,
    add_list,
    give_reason,
    make_principal,
    reject,
    set_disposition,
    set_poa,
    set_setting,
    swap,
)
from tests.releases import install_part
from tests.webapp.api.conftest import program  # noqa: F401
from webapp.review.models import Question


@pytest.fixture
def finalized(visit, desk_at, version):
    """Has the first coder finalize an encounter with these codes."""
    install_part("E11", "I1", "I50", "J18", "J96", "N17")

    def finalize(name="E", codes="J18.9 I10 N17.9 E11.9", **fields):
        desk = desk_at(visit(note_id=name, encounter_id=name, **fields))
        desk.finish(add_list(codes))
        return desk

    return finalize


@pytest.fixture
def auditor(member):
    return member("coder")


@pytest.fixture
def audit_desk(finalized, lead, project, auditor, desk_at):
    """The auditor's desk, with the audit of E started."""
    chart = finalized(disposition="01").chart
    auditing.draw_audits(lead, project, AuditDraw(percent=100))
    desk = desk_at(chart, auditor)
    assert desk.post("start_audit").status_code == 302
    desk.open()
    return desk


def url(project, name):
    return reverse(f"coding:{name}", args=[project.pk])


@pytest.mark.quick
def test_the_auditors_set_replaces_the_first(audit_desk, coder, auditor, lead, project, browser_of, program):  # noqa: F811
    assert "<strong>1</strong> to audit" in audit_desk.open().text
    audit_desk.does(accept("J96.01", "Y"), make_principal("J96.01"), reject("E11.9"), swap("N17.9", "N17.0"))
    audit_desk.does(set_poa("I10", "N"), set_disposition("03"))
    changes = [finding.message for finding in audit_desk.now.errors]
    assert changes == [
        "Replaced N17.9 with N17.0.",
        "Removed E11.9.",
        "Added J96.01.",
        "Made J96.01 principal in place of J18.9.",
        "Changed present on admission for I10 from Y to N.",
        "Changed the disposition from 01 to 03.",
    ]
    for number, finding in enumerate(audit_desk.now.errors):
        assert "Give a reason for each change first" in audit_desk.finalise().text
        audit_desk.does(give_reason(finding.name, f"Reason <{number}>"))
    assert audit_desk.finalise().url == url(project, "next_audit")

    audit = CodingAudit.objects.get()
    assert [(change["description"], change["reason"]) for change in audit.changes] == [
        (change, f"Reason <{number}>") for number, change in enumerate(changes)
    ]
    assert (audit.first_drg, audit.reviewed_drg) == ("194", "189")
    [row] = accuracy_by_coder(CodingAudit.objects.all())
    figures = [row[name] for name in ("coder", "codes_right", "codes", "principals_changed", "drgs_changed")]
    assert figures == [coder, 2, 5, 1, 1]
    dashboard = browser_of(lead).get(url(project, "dashboard"))
    assert "40% (2 of 5" in dashboard.text
    assert {row.coder_id: row.encounters for row in dashboard.context["coders"]} == {coder.pk: 1, auditor.pk: 0}

    reviewed = ["J96.01", "J18.9", "I10", "N17.0"]
    final_codes = program(lead).rows("final-codes/")
    assert [(row["code"], row["overrides"]) for row in final_codes] == [(code, "") for code in reviewed]
    [claim] = program(lead).rows("claims/")
    assert (claim["coder"], claim["auditor"], claim["drg"]) == (str(coder), str(auditor), "189")
    assert [{code.code for code in codes} for codes in teaching._true_codes(project.pk).values()] == [set(reviewed)]


def test_the_first_coder_is_shown_the_changes_and_cannot_overrule_them(audit_desk, coder, project, desk_at, member):
    first_desk = desk_at(audit_desk.chart)
    assert "being audited" in first_desk.page.text and first_desk.tries(reject("I10")).status_code in (409, 422)
    audit_desk.does(reject("I10"), give_reason("audit_removed,I10", "Not <b>treated</b>"))
    audit_desk.finalise()

    client = first_desk.client
    assert "Read the audits" in client.get("/").text
    page = client.get(url(project, "audits"))
    assert "Removed I10.</b> Not &lt;b&gt;treated" in page.text
    assert "Removed I10" not in desk_at(audit_desk.chart, member("coder")).client.get(url(project, "audits")).text
    client.post(url(project, "read_audits"), {"audits": page.context["unread_ids"]})
    assert not queries.unread_audits(coder, project).exists()
    first_desk.open()
    assert "only another coder" in first_desk.post("reopen", reason="I disagree").text


def test_no_one_audits_their_own_codes(finalized, lead, project, coder, member):
    desk = finalized()
    with pytest.raises(InputError, match="their own codes"):
        auditing.draw_audits(lead, project, AuditDraw())
    other = member("coder")
    auditing.draw_audits(lead, project, AuditDraw())
    assert [queries.audit_queue(user, project).count() for user in (coder, other)] == [0, 1]
    desk.open()
    assert desk.post("start_audit").status_code == desk.post("reopen", reason="Second thoughts").status_code == 422
    assert Chart.objects.get().finalisation


def test_an_audit_under_way_is_in_no_ordinary_queue(audit_desk, auditor, project, member):
    Chart.objects.update(claimed_by=None)
    assert not queries.queue(auditor, project).exists()
    assert queries.audit_queue(member("coder"), project).exists()


def cancel(client, project, audit):
    return client.post(reverse("coding:cancel_audit", args=[project.pk, audit.pk]), follow=True)


def test_canceling_an_audit_under_way_puts_back_the_first_coders_codes(audit_desk, member, lead, project, browser_of):
    member("physician")
    audit = CodingAudit.objects.get()
    before = audit_desk.now.coded_set
    audit_desk.does(reject("I10"), set_poa("N17.9", "N"), set_disposition("03"), set_setting("outpatient"))
    audit_desk.post("hold", question="Was the hypertension treated?")
    client = browser_of(lead)
    assert "discard the auditor’s changes" in client.get(url(project, "audits")).text
    assert "The first coder’s codes stand" in cancel(client, project, audit).text

    # Listing the same notes again must not take the chart for one that a coder has reopened.
    charts.when_notes_go(project.pk, list(audit.chart.notes))
    chart = Chart.objects.get()
    assert (chart.finalisation, chart.audit, chart.question, chart.claimed_by) == (audit.first, None, None, None)
    assert audit_desk.now.coded_set == before and chart.steps.last().said == "Canceled the audit"
    assert Question.objects.get().withdrawn_at and not CodingAudit.objects.exists()
    assert "The audit was canceled by" in audit_desk.tries(reject("E11.9")).text
    assert lead.pk not in [row.coder_id for row in client.get(url(project, "dashboard")).context["coders"]]

    assert auditing.draw_audits(lead, project, AuditDraw()) == 1
    cancel(client, project, CodingAudit.objects.get())
    assert hand_off(lead, project).claims.get().finalisation == audit.first


def test_an_audit_is_not_canceled_once_its_edits_are_final(audit_desk, lead, project, browser_of):
    audit = CodingAudit.objects.get()
    audit_desk.does(reject("I10"), give_reason("audit_removed,I10", "Not treated"))
    erase_quotes(list(audit.chart.notes))
    assert "an auditor must finish" in cancel(browser_of(lead), project, audit).text
    audit_desk.finish()
    assert "has ended already" in cancel(browser_of(lead), project, audit).text
    assert CodingAudit.objects.get().reviewed == Chart.objects.get().finalisation


def test_a_draw_takes_its_share_once(finalized, lead, project, auditor, browser_of):
    for name in "ABCDE":
        finalized(name, "I50.9 J18.9" if name == "E" else "J18.9 I10")
    client = browser_of(lead)

    def draw(**fields):
        before = set(CodingAudit.objects.all())
        reply = client.post(url(project, "audits"), {"percent": 100, **fields})
        return reply, {
            (str(audit.chart.encounter), audit.is_random) for audit in CodingAudit.objects.all() if audit not in before
        }

    assert draw(code="i509")[1] == {("E", False)}
    refusal, drawn = draw(identifiers="A, Z")
    assert "No finalized encounter has the id Z" in refusal.text and not drawn
    assert draw(identifiers="A\r\n", percent=1)[1] == {("A", False)}
    assert [is_random for _, is_random in draw(percent=50)[1]] == [True, True]
    assert len(draw()[1]) == 1 and "has not been drawn already" in draw()[0].text
    assert browser_of(auditor).post(url(project, "audits"), {"percent": 100}).status_code == 403
    client.post(url(project, "cancel_audits"))
    assert not CodingAudit.objects.exists() and queries.finalised(lead, project).filter(audit=None).count() == 5


def test_a_new_note_ends_an_audit_unscored(audit_desk, visit, coder, project):
    chart = visit("An addendum.", note_id="later")
    assert not CodingAudit.objects.exists() and chart.status == "changed"


def test_a_program_can_draw_and_audit(finalized, lead, auditor, program):  # noqa: F811
    path = f"encounters/{finalized().chart.pk}/"
    assert program(lead).post("coding-audits/draw/", encounter_ids=["E"]).json() == {"drawn": 1}
    second = program(auditor)
    second.post(path + "start-audit/")
    [check] = second.post(path + "reject/", code="I10").json()["checks"]
    second.post(path + "override/", **check, reason="Not treated")
    sheet = second.post(path + "stay/", disposition="03", admitting_diagnosis="j189").json()
    assert second.post(path + "finalise/", **sheet).status_code == 422
    for fact in ("disposition", "admitting_diagnosis"):
        sheet = second.post(path + "override/", check=f"audit_{fact}", reason="It is in the summary").json()
    assert second.post(path + "finalise/", **sheet).status_code == 200
    [audit] = program(lead).rows("coding-audits/", is_open=False)
    assert audit["changes"][0] == {"kind": "removed", "description": "Removed I10.", "reason": "Not treated"}
    assert [change["kind"] for change in audit["changes"][1:]] == ["disposition", "admitting_diagnosis"]
    assert program(lead).rows("claims/")[0]["admitting_diagnosis"] == "J18.9"
