"""Fixtures go through the actions, so they build no state that users cannot."""

import gc
import itertools
import logging

import pytest
from django.db import connection
from django.test import Client
from hypothesis import settings

from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE
from ml.corpus.reading import ReadingOptions
from tests.prepared import migrated_installation
from tests.releases import install_part
from tests.server import connected_to, installation
from tests.support import run_jobs, write_rows
from tests.worked import work_through
from webapp.accounts import actions as accounts
from webapp.notes.actions.importing import create_import
from webapp.portal.demo.notes import invent_visits
from webapp.portal.demo.project import write_files
from webapp.priority import give_way_to_pages

# The tests wait for workers, which give way to any ordinary process. So the tests must have the workers' priority.
give_way_to_pages()
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# Playwright's abandoned tasks are logged whenever they are collected, which may be in a test that reads the log.
logging.getLogger("asyncio").disabled = True
# A test that has none of these fixtures touches no database.
DATABASE_FIXTURES = {"_django_db_helper", "db", "transactional_db", "live_server", "env", "empty_env", "hospital"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.get_closest_marker("django_db") and DATABASE_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("no_database")


def pytest_make_parametrize_id(val, argname):
    """Every test process must give a test the same name, but a zip's or gzip's bytes hold the time of their making."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    """Spares the garbage collector from walking torch, scikit-learn and Django again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def emptying_the_database_gets_past_the_audit_log():
    """Django empties every table after a test that commits, and then sets the triggers again."""
    operations = type(connection.ops)
    flush = operations.execute_sql_flush
    drop = {
        "sqlite": "DROP TRIGGER audit_refuses_delete",
        "postgresql": "DROP TRIGGER audit_refuses_changes ON audit_entry",
    }[connection.vendor]
    operations.execute_sql_flush = lambda self, sql: flush(self, [drop, *sql])


@pytest.fixture
def empty_env(tmp_path):
    with installation(tmp_path / "home") as env:
        yield env


@pytest.fixture(scope="session")
def empty_tables(tmp_path_factory):
    with migrated_installation(tmp_path_factory.mktemp("migrated") / "home") as env:
        yield env


@pytest.fixture(scope="session")
def django_db_setup(tmp_path_factory, empty_tables):
    """Gives this process a copy of the prepared database, where pytest-django would migrate a new one."""
    with installation(tmp_path_factory.mktemp("database") / "home", like=empty_tables) as env, connected_to(env):
        yield


@pytest.fixture(scope="session")
def migrated_install(tmp_path_factory, empty_tables, django_db_blocker):
    """With only the parts of the release that the tests' notes need, as all of it slows each start and training."""
    with installation(tmp_path_factory.mktemp("install") / "home", like=empty_tables) as env:
        with django_db_blocker.unblock(), connected_to(env):
            install_part("E1", "E78", "I", "J1", "J4", "M5", "N1", "N3", "R50")
        yield env


@pytest.fixture
def env(tmp_path, migrated_install):
    with installation(tmp_path / "home", like=migrated_install) as env:
        yield env


@pytest.fixture
def project(db, settings, tmp_path):
    settings.INBOX = tmp_path / "inbox"
    return accounts.create_project(None, "Cardiology")


@pytest.fixture
def member(project):
    numbers = itertools.count(1)

    def add(*roles, to=project):
        return accounts.add_person(None, to, f"{roles[0]}{next(numbers)}", "", roles)

    return add


@pytest.fixture
def lead(member):
    return member("lead")


@pytest.fixture
def administrator(db):
    return accounts.create_administrator("admin", "", "three unrelated words")


@pytest.fixture
def worked(project):
    return work_through(project)


@pytest.fixture
def browser_of():
    def sign_in(user):
        client = Client()
        client.force_login(user)
        return client

    return sign_in


@pytest.fixture
def add_notes(project, tmp_path):
    def add(notes, codes=None, to=project):
        paths = [write_rows(tmp_path / "notes.jsonl", notes)] if notes else []
        source = create_import(None, to, paths, [write_rows(tmp_path / "codes.jsonl", codes)] if codes else [])
        run_jobs()
        source.refresh_from_db()
        return source

    return add


@pytest.fixture
def add_files(project, tmp_path):
    """Imports a folder of these files. A list is written as FHIR resources, a line each."""
    numbers = itertools.count()

    def add(files, *, patients_from="", conditions_are_final=""):
        folder = tmp_path / f"folder{next(numbers)}"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, list):
                write_rows(folder / name, content)
            else:
                (folder / name).write_text(content)
        choices = {"documents": {"patients_from": patients_from}} if patients_from else {}
        choices |= {"fhir": {"conditions_are_final": conditions_are_final}} if conditions_are_final else {}
        source = create_import(None, project, [folder], options=ReadingOptions(choices=choices))
        run_jobs()
        source.refresh_from_db()
        assert source.job.status == "done", source.job.message
        return source

    return add


@pytest.fixture
def invented(project, tmp_path):
    """Forty invented patients, most of their visits coded."""
    visits = invent_visits(40)
    notes, codes = write_files(visits, tmp_path)
    create_import(None, project, [notes], [codes])
    run_jobs()
    return visits


@pytest.fixture
def study(lead, project):
    return studies.create(lead, project, HEART_FAILURE)
