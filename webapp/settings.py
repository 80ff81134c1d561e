"""Settings. An operator sets them through the variables listed in docs/operating.md."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.management.utils import get_random_secret_key
from filelock import FileLock
from tzlocal import get_localzone_name

from webapp.jobs.kinds import JobKind

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside this package.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

HOME = Path(env.str("CHARTSIFT_HOME", default="") or "~/.chartsift").expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
with FileLock(HOME / "secret_key.lock"):
    (HOME / "secret_key").touch(0o600)
    if not (HOME / "secret_key").read_text():
        (HOME / "secret_key").write_text(get_random_secret_key())
    SECRET_KEY = (HOME / "secret_key").read_text()

INBOX = Path(env.str("CHARTSIFT_INBOX", default="") or HOME / "inbox").expanduser().resolve()
MAX_UPLOAD_BYTES = 4_000_000_000
# Django keeps each of an upload's files open.
DATA_UPLOAD_MAX_NUMBER_FILES = 500
# An abstraction form has up to 200 fields, each with its quote, and a repeated measure has up to 100 rows.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

DEBUG = False
DEMO = False  # `serve --demo` turns it on
PUBLIC_URL = env.str("CHARTSIFT_URL", default="").rstrip("/")
PROXY = env.str("CHARTSIFT_PROXY", default="") or "127.0.0.1"
ALLOWED_HOSTS = ["127.0.0.1", "localhost", *([urlsplit(PUBLIC_URL).hostname] if PUBLIC_URL else [])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = PUBLIC_URL.startswith("https:")
SECURE_REDIRECT_EXEMPT = ["^healthz$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600
SECURE_HSTS_INCLUDE_SUBDOMAINS = True
SECURE_HSTS_PRELOAD = True
SESSION_ENGINE = "webapp.accounts.session_store"
SESSION_COOKIE_AGE = 12 * 3600
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
IDLE_SECONDS = 60 * max(1, int(env.str("CHARTSIFT_IDLE_MINUTES", default="") or 30))
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **dict.fromkeys(["default-src", "base-uri", "frame-ancestors"], ("'none'",)),
        **dict.fromkeys(["script-src", "style-src", "connect-src", "form-action"], ("'self'",)),
        "img-src": ["'self'", "data:"],
    }
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "template_partials",
    "webapp.audit",
    "webapp.accounts",
    "webapp.jobs",
    "webapp.catalogue",
    "webapp.notes",
    "webapp.registry",
    "webapp.review",
    "annotation.studies",
    "annotation.gold",
    "annotation.screening",
    "coding",
    "webapp.portal",
]
MIDDLEWARE = [
    "webapp.api.middleware.WrongAddressMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "webapp.accounts.middleware.SignInRequiredMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "webapp.portal.middleware.PageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "webapp.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
                "webapp.portal.filters",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "webapp.accounts.access.page_context",
            ],
        },
    }
]
FORM_RENDERER = "webapp.forms.FormRenderer"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
STORAGES = {
    "default": env.json("CHARTSIFT_STORAGE")
    if env.str("CHARTSIFT_STORAGE", default="")
    else {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = HOME
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

if env.str("DATABASE_URL", default=""):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "chartsift.sqlite3"}}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
    }
else:
    # Compiling a page's query, or starting parallel workers for it, takes longer than running it.
    DATABASES["default"]["OPTIONS"] = {
        "options": "-c jit=off -c parallel_setup_cost=20000",
        "connect_timeout": 5,
    } | DATABASES["default"].get("OPTIONS", {})
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
SIGN_IN_BACKEND = "webapp.accounts.backends.Backend"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", SIGN_IN_BACKEND]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 7 * 24 * 3600
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:sign_in"
LOGIN_REDIRECT_URL = "portal:home"

# A lockout is of a username at one address.
# By address alone would lock out a ward, and by account alone would let anyone lock out a colleague.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = "webapp.accounts.backends.tries_allowed"
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_USERNAME_CALLABLE = "webapp.accounts.backends.throttled_name"
AXES_LOCKOUT_TEMPLATE = "accounts/not_signed_in.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

OIDC_URL = env.str("OIDC_URL", default="").rstrip("/")
OIDC_CLIENT_ID = env.str("OIDC_CLIENT_ID", default="")
OIDC_USERNAME_CLAIM = env.str("OIDC_USERNAME_CLAIM", default="") or "preferred_username"
OIDC_APP = {
    "provider_id": "oidc",
    "client_id": OIDC_CLIENT_ID,
    "secret": env.str("OIDC_CLIENT_SECRET", default=""),
    # Without the prompt, the provider's own session would let whoever sits down next straight back in.
    "settings": {"server_url": OIDC_URL, "oauth_pkce_enabled": True, "auth_params": {"prompt": "login"}},
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [OIDC_APP] if OIDC_URL else []}}
SOCIALACCOUNT_ADAPTER = "webapp.accounts.oidc.Adapter"
# The content security policy would stop a form that leads to the provider. A link only begins the handshake.
SOCIALACCOUNT_LOGIN_ON_GET = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["webapp.api.policies.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["webapp.api.policies.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "webapp.api.policies.Pagination",
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": env.str("CHARTSIFT_API_RATE", default="") or "600/minute"},
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "webapp.api.errors.respond_to_exception",
    "UNICODE_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Chartsift",
    "VERSION": "1",
    "DESCRIPTION": "It has the roles and blinding of the pages. A refusal is 422, with its reason in `detail`.",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/icon.svg",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "docExpansion": "none", "defaultModelsExpandDepth": -1},
    "PATH_CONVERTER_OVERRIDES": {"id": int},
    "POSTPROCESSING_HOOKS": [],
}

TIME_ZONE = get_localzone_name() or "UTC"
USE_I18N = False
LANGUAGE_CODE = "en-us"
FORMAT_MODULE_PATH = "webapp.formats"

SENDS_EMAIL = bool(env.str("EMAIL_URL", default=""))
if SENDS_EMAIL:
    vars().update(env.email("EMAIL_URL"))
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", default="") or f"chartsift@{urlsplit(PUBLIC_URL).hostname or 'localhost'}"
EMAIL_TIMEOUT = 20

BROKER_URL = env.str("BROKER_URL", default="") or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
QUEUES = ["default", "train", "predict"]
# Each kind of job, with its queue and what does it. docs/jobs.md says how to add one.
JOB_KINDS = {
    "import": JobKind("default", "webapp.notes.tasks.importing.import_files"),
    "try_import": JobKind("default", "webapp.notes.tasks.importing.try_import"),
    "undo_import": JobKind("default", "webapp.notes.tasks.importing.undo_import"),
    "index": JobKind("default", "webapp.notes.tasks.indexing.index_notes"),
    "count": JobKind("default", "webapp.notes.tasks.counting.count_notes"),
    "recount": JobKind("default", "webapp.notes.counts.actions.recount_as_a_job"),
    "scrub": JobKind("default", "webapp.portal.erasure.scrub"),
    "erase_project": JobKind("default", "webapp.portal.erasure.erase_project"),
    "load_release": JobKind("default", "webapp.portal.release_loading.load_release"),
    "email": JobKind("default", "webapp.review.notices.send_email"),
    "draw": JobKind("default", "annotation.gold.tasks.draw_sample"),
    "train_screening": JobKind("train", "annotation.screening.tasks.training.train_classifiers"),
    "learn": JobKind("train", "annotation.screening.tasks.training.learn_from_decisions"),
    "screen": JobKind("predict", "annotation.screening.tasks.screening.SCREENING"),
    "recheck": JobKind("default", "annotation.screening.tasks.rechecking.recheck_patients"),
    "extract": JobKind("predict", "annotation.screening.tasks.extracting.extract_from_long_records"),
    "train_coding": JobKind("train", "coding.tasks.training.train_model"),
    "retrain_coding": JobKind("train", "coding.tasks.retraining.retrain_model"),
    "review_coding": JobKind("train", "coding.tasks.reviewing.review_coding"),
    "prepare_terminology": JobKind("default", "coding.tasks.code_book.add_code_book"),
    "upgrade_coding": JobKind("default", "coding.tasks.code_book.upgrade_project"),
    "compare_coding": JobKind("train", "coding.tasks.comparing.compare_models"),
    "list_encounters": JobKind("default", "coding.tasks.listing.list_charts"),
    "suggest": JobKind("predict", "coding.tasks.suggesting.SUGGESTING"),
}
# These kinds of job, with their titles, are queued whenever notes are stored. Each takes the notes it has yet to do.
JOBS_FOR_NEW_NOTES = {
    "screen": "Screen notes",
    "count": "Count notes",
    "list_encounters": "List encounters for coding",
    "index": "Index notes for searching",
}
# Called with the project's id, and the notes that have been withdrawn, deleted or brought back.
WHEN_NOTES_GO = ["annotation.screening.actions.candidates.when_notes_change", "coding.actions.charts.when_notes_go"]
# Called with the project's id, and the versions that an import has replaced, in the same transaction.
WHEN_NOTES_ARE_AMENDED = [
    "annotation.screening.actions.candidates.when_notes_change",
    "coding.actions.charts.when_notes_go",
]
# Called with the project's id, and the ids of the encounters whose setting, dates or notes' details have changed.
WHEN_ENCOUNTERS_CHANGE = [
    "annotation.screening.actions.criteria.when_encounters_change",
    "coding.actions.charts.when_encounters_change",
]
# Called with the project's id, and the ids of the patients whose imported codes or diagnoses have changed.
WHEN_CODES_CHANGE = ["annotation.screening.actions.criteria.when_codes_change"]
# Called with the project, and the id of the patient whose encounter a coder has finalized.
WHEN_CODES_ARE_FINALIZED = ["annotation.screening.actions.criteria.when_codes_are_finalized"]
# Screening calls this for the codes that coders gave some patients, since it may not import their desk.
FINALIZED_CODES = "coding.queries.last_finalized_codes"
# Drawing a round calls this for the notes in which screening has looked for its terms, since it may not import that.
SCREENED_FOR_TERMS = "annotation.screening.queries.screened_for_terms"
# Each of these is called with the retired patient, and the one that they are merged into.
WHEN_PATIENTS_MERGE = ["annotation.screening.actions.merging.when_patients_merge"]
WHEN_A_MERGE_IS_UNDONE = ["annotation.screening.actions.merging.when_a_merge_is_undone"]
# Called with the project, and the roles that someone has been given.
WHEN_ROLES_BEGIN = ["coding.actions.suggesting.when_roles_begin"]
# Called with the project's id, the person and the roles that they have lost.
WHEN_ROLES_END = ["webapp.review.claims.hand_back_work_of_roles"]
# Called with the person who is signing out.
WHEN_SIGNING_OUT = ["webapp.review.claims.hand_back_open_work"]
# Each says whether anyone has worked on some notes in a way that leaves no row pointing to them. If so, their import
# cannot be undone.
CHECKS_FOR_WORK = ["coding.queries.has_work"]
# Each is called with a study and a value's short name, and yields words for each thing that names that value.
USES_OF_A_VALUE = ["annotation.screening.form.value_uses.fields_proposed_from"]
# Each is called with today's date, and yields a `TerminologyNotice` for each thing that administrators must renew.
TERMINOLOGY_NOTICES = [
    "webapp.catalogue.notices.code_set_notices",
    "coding.notices.grouper_notices",
    "coding.notices.weight_notices",
]
# The Terminology page calls this to have a job load a release, since its own layer cannot start one.
RELEASE_LOADER = "webapp.portal.release_loading.start_loading"
# These are the groups of counts that a large project keeps for its lead's pages.
KEPT_COUNTS = {"study": "annotation.screening.counts.STUDY_COUNTS", "coding": "coding.counts.CODING_COUNTS"}
# `serve` calls these every few seconds.
CHORES = [
    "webapp.jobs.sweeper.sweep",
    "webapp.notes.actions.catching_up.catch_up",
    "webapp.notes.actions.feeds.import_arrived_files",
    "webapp.notes.actions.uploading.discard_abandoned",
    "coding.actions.reviewing.check_projects",
]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"safe": {"()": "webapp.logs.SafeFormatter", "fmt": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "safe"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},  # what is typed as a username may be a password
        "waitress.queue": {"level": "ERROR"},
    },
}
