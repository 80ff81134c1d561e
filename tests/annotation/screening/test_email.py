"""Email, set up by the documented variables and sent to a real SMTP server on loopback."""

import email.policy
import runpy
import socket
import ssl
from contextlib import ExitStack

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.db.models import F
from django.urls import reverse

import webapp.settings
from tests.certificates import write_certificate
from tests.support import as_drawn, run_jobs
from webapp.accounts.actions import set_email
from webapp.jobs.models import Job
from webapp.review import actions
from webapp.review.models import Notice
from webapp.review.notices import RETRY_A_SILENT_SERVER_AFTER

# aiosmtpd warns of its own use of a name, and of a password with no STARTTLS even where TLS is on from the start.
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")

ACCOUNT = "chartsift%40example.org:p%40ss%2Fword"


class MailServer:
    """Keeps the messages that it accepts. It has one account, and refuses the sender or recipient `nobody@`."""

    def __init__(self):
        self.envelopes = []

    def check_password(self, server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (b"chartsift@example.org", b"p@ss/word"), handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 Not your address"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return f"550 There is no {address}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


@pytest.fixture
def set_variables(settings, monkeypatch):
    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for name, value in runpy.run_path(webapp.settings.__file__).items():
            if "EMAIL" in name or name == "PUBLIC_URL":
                setattr(settings, name, value)

    return apply


@pytest.fixture
def start_server(set_variables, tmp_path):
    """Starts a server that has the hospital's own certificate, and points the site at it."""
    certificate, key = write_certificate(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    options_by_scheme = {
        "smtp": {},
        "smtp+tls": {"tls_context": tls, "require_starttls": True, "auth_required": True},
        "smtp+ssl": {"ssl_context": tls, "auth_require_tls": False, "auth_required": True},
    }

    def start(offers="smtp+tls", url=f"smtp+tls://{ACCOUNT}@", **variables):
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        server = MailServer()
        controller = Controller(
            server, "127.0.0.1", port, authenticator=server.check_password, **options_by_scheme[offers]
        )
        controller.start()
        running.callback(controller.stop)
        set_variables(**{"EMAIL_URL": f"{url}localhost:{port}", "REQUESTS_CA_BUNDLE": certificate} | variables)
        return server

    with ExitStack() as running:
        yield start


def test_an_email_says_only_that_work_waits(start_server, nurse, member, patients, decide, browser_of):
    server = start_server(CHARTSIFT_URL="https://chartsift.example.org")
    physician = member("physician")
    member("abstractor")
    drawn = as_drawn(browser_of(nurse).get(reverse("accounts:email")))
    browser_of(nurse).post(reverse("accounts:email"), drawn | {"email": "nurse@example.org"})
    set_email(physician, "physician@example.org")
    patients(MRN9="Well")
    assert not server.envelopes
    patients(MRN1="CHF")
    patients(MRN2="CHF")
    assert len(server.envelopes) == 1
    question = decide("MRN1", "asked", reason="CHF?").question
    actions.answer(physician, question, "CHF.")
    run_jobs()

    recipients = [["nurse@example.org"], ["physician@example.org"], ["nurse@example.org"]]
    assert [envelope.rcpt_tos for envelope in server.envelopes] == recipients
    for envelope in server.envelopes:
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert (envelope.mail_from, message["Subject"]) == (
            "chartsift@chartsift.example.org",
            "Work is waiting in Chartsift",
        )
        assert message.get_content().splitlines() == [
            "Work is waiting for you in Chartsift at https://chartsift.example.org/",
            "",
            "To stop these emails, open My work and then Email.",
        ]
        assert not any(word in envelope.content for word in (b"MRN", b"CHF", b"Heart", b"Cardio"))


@pytest.mark.parametrize(("offers", "url"), [("smtp", "smtp://"), ("smtp+ssl", f"smtp+ssl://{ACCOUNT}@")])
def test_other_kinds_of_server_and_a_sender_of_the_sites_own(start_server, nurse, patients, offers, url):
    server = start_server(offers, url, EMAIL_FROM="Chart review <review@example.org>")
    set_email(nurse, "nurse@example.org")
    patients(A="CHF")
    assert [envelope.mail_from for envelope in server.envelopes] == ["review@example.org"]


@pytest.fixture
def check_failure(nurse, lead, administrator, patients, candidate, browser_of, url):
    """Checks that the patient is flagged all the same, and that the lead and the administrator are given the reason."""

    def check(reason, address="nurse@example.org"):
        set_email(nurse, address)
        patients(A="CHF")
        assert candidate("A").is_waiting
        for person, path in [(lead, url("overview")), (administrator, reverse("portal:status"))]:
            page = browser_of(person).get(path).text
            assert f"The email was not sent. {reason}" in page
            assert "@example.org" not in page

    return check


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ({"url": "smtp+tls://chartsift:wrong@"}, "The mail server refused the username or password."),
        ({"url": "smtp+tls://"}, "The mail server refused the sender."),
        ({"EMAIL_FROM": "nobody@example.org"}, "The mail server refused the sender."),
        ({"offers": "smtp"}, "The mail server does not offer STARTTLS"),
        ({"REQUESTS_CA_BUNDLE": ""}, "The mail server’s certificate is not trusted."),
    ],
)
def test_a_refusal_says_what_to_check(start_server, check_failure, setup, reason):
    server = start_server(**setup)
    check_failure(reason)
    assert not server.envelopes


def test_a_wrong_address_is_the_persons_to_correct(start_server, check_failure):
    start_server()
    check_failure("The mail server refused the person’s address.", "nobody@example.org")


def test_new_work_is_told_of_once_a_server_that_was_down_is_back(set_variables, check_failure, start_server, patients):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        set_variables(EMAIL_URL=f"smtp://127.0.0.1:{not_listening.getsockname()[1]}")
        check_failure("The mail server could not be reached.")
    server = start_server()
    patients(B="CHF")
    assert len(server.envelopes) == 1
    assert Job.objects.needing_attention("email") == []


def test_a_server_that_never_answers_is_not_tried_for_each_new_patient(
    set_variables, check_failure, patients, settings
):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        set_variables(EMAIL_URL=f"smtp://127.0.0.1:{silent.getsockname()[1]}")
        settings.EMAIL_TIMEOUT = 0.1
        check_failure("The mail server could not be reached.")
        patients(B="CHF")
        assert Job.objects.filter(kind="email").count() == 1
        Notice.objects.update(created_at=F("created_at") - RETRY_A_SILENT_SERVER_AFTER)
        patients(C="CHF")
        assert Job.objects.filter(kind="email").count() == 2
