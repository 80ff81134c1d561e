"""Signing in through a mock OpenID Connect provider on loopback, which has the hospital's own certificate."""

import threading
from urllib.parse import urlsplit

import oidc_provider_mock
import pytest
import requests
from django.test import Client
from django.urls import reverse
from werkzeug import Response
from werkzeug.serving import make_server

from tests.certificates import write_certificate
from webapp.accounts import actions
from webapp.accounts.models import User

DISCOVERY = "/.well-known/openid-configuration"
BAD_REPLIES = {
    "an error": Response("Down", 503),
    "a web page": Response("<html>", content_type="text/html"),
    "an empty object": Response("{}", content_type="application/json"),
    "a list": Response("[1]", content_type="application/json"),
}


@pytest.fixture
def replies(db, settings, monkeypatch, tmp_path):
    """Start the provider, and yield a dictionary of the paths at which it gives some other reply."""
    certificate, key = write_certificate(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    monkeypatch.setenv("no_proxy", "localhost")
    provider = oidc_provider_mock.app()
    replaced = {}

    def answer(environ, start_response):
        return replaced.get(environ["PATH_INFO"], provider)(environ, start_response)

    server = make_server("localhost", 0, answer, threaded=True, ssl_context=(certificate, key))
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    settings.OIDC_URL = f"https://localhost:{server.server_port}"
    app = settings.OIDC_APP | {"client_id": "chartsift", "secret": "s"}
    app["settings"] = app["settings"] | {"server_url": settings.OIDC_URL}
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}
    yield replaced
    server.shutdown()


@pytest.fixture
def visitor():
    return Client(headers={"host": "localhost"})


@pytest.fixture
def way_back(replies, settings):
    """Return a function that signs in at the provider, and gives the address that it sends the browser back to."""

    def sign_in(visitor, subject, username, then="/tokens/", **answer):
        requests.put(f"{settings.OIDC_URL}/users/{subject}", json={"preferred_username": username}).raise_for_status()
        assert "/sign-in/oidc/" in visitor.get("/sign-in/").text
        asked = visitor.get("/sign-in/oidc/", {"next": then}).url
        assert "prompt=login" in asked and "code_challenge=" in asked
        back = urlsplit(requests.post(asked, {"sub": subject, **answer}, allow_redirects=False).headers["Location"])
        return f"{back.path}?{back.query}"

    return sign_in


@pytest.fixture
def through_provider(way_back):
    def sign_in(*arguments, **options):
        visitor = Client(headers={"host": "localhost"})
        back = way_back(visitor, *arguments, **options)
        assert Client().get(back).status_code == 403, "Another browser cannot finish it."
        reply = visitor.get(back)
        return visitor.get(reverse("accounts:state")).json()["user"], reply.get("Location")

    return sign_in


def test_the_hospitals_sign_in_opens_only_an_account_that_a_lead_made(through_provider, lead, administrator):
    assert through_provider("id-9", "nobody") == through_provider("id-1", lead.username, action="deny") == (None, None)
    assert through_provider("id-1", lead.username.upper()) == (lead.pk, "/tokens/")
    assert through_provider("id-1", "renamed", then="https://other.example/") == (lead.pk, "/")
    assert through_provider("id-2", lead.username) == through_provider("id-3", "admin") == (None, None)
    actions.close_account(administrator, lead)
    assert through_provider("id-1", lead.username) == (None, None) and User.objects.count() == 2


def test_signing_in_at_a_colleagues_address_lands_on_my_work(way_back, visitor, lead):
    back = way_back(visitor, "id-1", lead.username, then="/administration/")
    assert visitor.get(back, follow=True).request["PATH_INFO"] == "/"


@pytest.mark.parametrize(("bundle", "said"), [("", "a trusted connection"), ("missing.pem", "did not answer")])
def test_without_the_hospitals_authority_the_log_names_the_variable(
    replies, visitor, monkeypatch, caplog, bundle, said
):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
    reply = visitor.get("/sign-in/oidc/")
    assert reply.status_code == 502 and said in reply.text
    assert "REQUESTS_CA_BUNDLE" in caplog.text


@pytest.mark.parametrize("bad", BAD_REPLIES)
def test_a_failed_discovery_gives_a_clear_page(replies, visitor, bad):
    replies[DISCOVERY] = BAD_REPLIES[bad]
    reply = visitor.get("/sign-in/oidc/")
    assert reply.status_code == 502 and "hospital’s sign-in service did not answer" in reply.text


@pytest.mark.parametrize("bad", ["an error", "a web page", "a list"])
@pytest.mark.parametrize("path", [DISCOVERY, "/oauth2/token", "/userinfo"])
def test_a_failure_on_the_way_back_gives_a_clear_page(replies, way_back, visitor, lead, path, bad):
    back = way_back(visitor, "id-1", lead.username)
    replies[path] = BAD_REPLIES[bad]
    reply = visitor.get(back)
    assert reply.status_code == 502 and "hospital’s sign-in service did not answer" in reply.text
    assert visitor.get(reverse("accounts:state")).json()["user"] is None
