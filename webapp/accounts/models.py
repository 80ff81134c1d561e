"""Accounts, projects, the roles that people have in them, and API tokens."""

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        """Return the account that is signing in. Usernames are stored in lower case, and can be typed in any."""
        return self.get(username=(username or "").lower())


class User(AbstractBaseUser):
    """One person's account. What they may do in a project depends on their `Membership` rows."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    name = models.CharField(max_length=150, blank=True)
    email = models.EmailField(blank=True)  # given only by someone who wants to be told of waiting work
    is_active = models.BooleanField(default=True)  # false once the account is closed
    is_administrator = models.BooleanField(default=False)  # manages the site, which by itself opens no notes
    is_demo = models.BooleanField(default=False)  # needs no password, and works only under `serve --demo`
    sign_outs = models.PositiveIntegerField(default=0)  # raising it ends every sign-in
    link_version = models.PositiveIntegerField(default=0)  # raising it ends every password link
    created_at = models.DateTimeField(auto_now_add=True)

    objects = UserManager()
    USERNAME_FIELD = "username"

    def __str__(self) -> str:
        return self.name or self.username

    def get_session_auth_hash(self) -> str:
        """Return the value that a session must hold to stay signed in. It changes with the password or `sign_outs`."""
        return f"{super().get_session_auth_hash()}:{self.sign_outs}"


class Project(models.Model):
    """A set of notes, with its own people, studies and models."""

    name = models.CharField(max_length=150)
    is_demo = models.BooleanField(default=False)
    is_being_erased = models.BooleanField(default=False)  # it has no members, and a job is deleting it
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["is_demo", "name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_project_of_a_name")]

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """What a person does in a project. They can have several roles."""

    LEAD = "lead"
    PHYSICIAN = "physician"
    ABSTRACTOR = "abstractor"
    CODER = "coder"
    VIEWER = "viewer"


class Membership(models.Model):
    """One role of one person in one project."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project", "role"], name="one_row_for_a_role")]


class Token(models.Model):
    """An API token, which lets a program act as its owner."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)  # the SHA-256 of its secret, which is not stored
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)  # its last use, to within ten minutes
