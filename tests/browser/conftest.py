import shutil
from pathlib import Path

import pytest
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect

from tests.browser.steps import PASSWORD
from tests.server import connected_to
from tests.support import skip_or_fail
from webapp.accounts import actions as accounts

# A page may be waiting for a worker that has yet to load its model, while other tests keep the cores busy.
expect.set_options(timeout=90_000)


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    # The headless shell is the same engine without the browser's own windows, which take seconds to start.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        skip_or_fail("chromium is not on PATH")
    return {**browser_type_launch_args, "executable_path": chromium}


@pytest.fixture
def new_page(new_context):
    """Opens an address in a browser of its own. A script error, or a breach of the security policy, fails it."""
    errors = []

    def open_page(address):
        page = new_context(viewport={"width": 1366, "height": 768}).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        page.goto(address)
        return page

    yield open_page
    assert errors == []


@pytest.fixture
def open_signed_in(new_page):
    """Opens a site in a browser of its own, in which this person is already signed in."""

    def open_page(person, site_address, path="/"):
        client = Client()
        client.force_login(person)
        page = new_page("about:blank")
        session = client.cookies["sessionid"].value
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": site_address}])
        page.goto(site_address + path)
        return page

    return open_page


@pytest.fixture
def real_site(env, django_db_blocker):
    """Lets this process set up, through the actions, the site that `env` will serve.

    It gives that site's one project, and the administrator who leads it. Run the jobs before starting the server.
    """
    # With one key, the server accepts the sessions that are made here.
    Path(env["CHARTSIFT_HOME"], "secret_key").write_text(settings.SECRET_KEY)
    with django_db_blocker.unblock(), connected_to(env):
        lead = accounts.create_administrator("lead", "", PASSWORD)
        project = accounts.create_project(None, "Cardiology")
        accounts.add_person(None, project, lead.username, "", ["lead"])
        yield project, lead
