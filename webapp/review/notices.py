"""Emails that say work is waiting. They name no patient, study or project, and hold no count.

A `Notice` records that a person was emailed about a project, and holds back further emails until they act or
`REMIND_AFTER` has passed.
"""

import os
import smtplib
import ssl
import time
from datetime import timedelta

from django.conf import settings
from django.core.mail import get_connection, send_mail
from django.core.mail.backends import smtp
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import QuerySet
from django.utils import timezone

from ml.errors import InputError
from webapp.accounts.models import Project, User
from webapp.jobs import actions as jobs
from webapp.jobs.runner import Run
from webapp.review.models import Notice

REMIND_AFTER = timedelta(hours=12)
RETRY_A_SILENT_SERVER_AFTER = timedelta(hours=1)
SUBJECT = "Work is waiting in Chartsift"


def tell(project: Project, people: QuerySet[User]) -> None:
    """Start a job for each of these people, which emails them that work is waiting.

    Skip anyone who is inactive, has no address, or was emailed within `REMIND_AFTER` and has not acted since.
    """
    if not settings.SENDS_EMAIL:
        return
    recent_notices = Notice.objects.filter(project=project, created_at__gt=timezone.now() - REMIND_AFTER)
    reachable = people.filter(is_active=True).exclude(email="")
    for person in reachable.exclude(pk__in=recent_notices.values("user")):
        Notice.objects.create(user=person, project=project)
        jobs.start(user=None, project=project, kind="email", title=f"Email {person}", parameters={"user": person.pk})


def has_acted(user: User, project_id: int) -> None:
    """Forget that the user was emailed, so that they hear of the next new work at once."""
    if settings.SENDS_EMAIL:
        Notice.objects.filter(user=user, project=project_id).delete()


def send_email(run: Run) -> None:
    """Send the email of a job that `tell` started."""
    person = User.objects.get(pk=run.job.parameters["user"])
    place = f" at {settings.PUBLIC_URL}/" if settings.PUBLIC_URL else ""
    body = f"Work is waiting for you in Chartsift{place}\n\nTo stop these emails, open My work and then Email.\n"
    began = time.monotonic()
    try:
        # A sender of None means the default in the settings.
        send_mail(SUBJECT, body, from_email=None, recipient_list=[person.email], connection=_mail_server())
    except OSError as error:  # The errors of smtplib and ssl are among these.
        _allow_another_try(person, run.job.project.pk, seconds_taken=time.monotonic() - began)
        raise InputError(f"The email was not sent. {_what_to_check(error)}") from None
    run.finish(summary="")  # An empty summary keeps the job off the Jobs page.


def _allow_another_try(person: User, project_id: int, seconds_taken: float) -> None:
    """Let new work email the person again: at once, or in a while if the server kept the worker waiting in vain."""
    notices = Notice.objects.filter(user=person, project=project_id)
    if seconds_taken < settings.EMAIL_TIMEOUT:
        notices.delete()
    else:
        notices.update(created_at=timezone.now() - REMIND_AFTER + RETRY_A_SILENT_SERVER_AFTER)


def _mail_server() -> BaseEmailBackend:
    """Return a connection that trusts the hospital's own certificate authorities, as well as the public ones."""
    connection = get_connection()
    authorities = os.environ.get("REQUESTS_CA_BUNDLE")
    if authorities and isinstance(connection, smtp.EmailBackend):
        connection.ssl_context.load_verify_locations(authorities)
    return connection


def _what_to_check(error: OSError) -> str:
    """Say why an email was not sent, and who can mend it. The server's own words may hold an address."""
    match error:
        case smtplib.SMTPAuthenticationError():
            return "The mail server refused the username or password. The operator should check EMAIL_URL."
        case smtplib.SMTPSenderRefused():
            return "The mail server refused the sender. The operator should check EMAIL_FROM and EMAIL_URL."
        case smtplib.SMTPRecipientsRefused():
            return "The mail server refused the person’s address. They can correct it under My work, then Email."
        case smtplib.SMTPDataError():
            return "The mail server refused the message. The operator should ask its administrator why."
        case smtplib.SMTPNotSupportedError():
            return "The mail server does not offer STARTTLS or a sign-in. The operator should check EMAIL_URL."
        case ssl.SSLCertVerificationError() | FileNotFoundError():
            return "The mail server’s certificate is not trusted. The operator should check REQUESTS_CA_BUNDLE."
    return "The mail server could not be reached. The operator should check that it is up, and check EMAIL_URL."
