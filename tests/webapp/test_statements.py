"""A kept statement keeps its SQL, and never what the database said."""

import pytest

from webapp.accounts.models import Project, User
from webapp.statements import built_once

pytestmark = [pytest.mark.django_db, pytest.mark.quick]


def test_it_is_built_once_for_each_argument_and_sees_later_rows():
    built_for = []

    @built_once
    def named(start):
        built_for.append(start)
        return Project.objects.filter(name__startswith=start)

    assert named("100%").instances() == [] and named("A").count() == 0
    sure = Project.objects.create(name="100% sure")
    Project.objects.create(name="1000")
    assert named("100%").instances() == [sure] and named("100%").count() == 1 and named("A").count() == 0
    assert built_for == ["100%", "A"]


def test_rows_have_the_types_that_django_gives():
    Project.objects.create(name="One", is_demo=True)
    columns = Project.objects.values_list("pk", "name", "is_demo", "created_at")
    assert built_once(lambda: columns)().rows() == list(columns)


def test_an_instance_is_refused_as_its_fields_may_change():
    with pytest.raises(TypeError, match="Pass an id"):
        built_once(lambda user: User.objects.filter(name=user.name))(User(pk=1))


def test_a_query_that_cannot_match_has_no_rows(lead, browser_of):
    assert built_once(lambda: Project.objects.filter(pk__in=[]))().instances() == []
    assert browser_of(lead).get(f"/projects/{10**20}/people/").status_code == 404
