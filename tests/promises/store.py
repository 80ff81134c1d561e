"""Stores a site of invented notes as this version keeps it: its database, its model folders and its backup.

Run it once for each release that changes a format, and never change what an earlier release stored:

    CHARTSIFT_HOME=$(mktemp -d) chartsift shell --command "from tests.promises.store import store; store('2')"

`at_work/1` is a site that the first release stopped with work in progress, for `tests/browser/test_upgrade.py`. Its
`make.py` was run in a checkout of that release, f40b986, once on SQLite and once with an empty PostgreSQL database:

    CHARTSIFT_HOME=$(mktemp -d) python manage.py shell --no-imports \\
        --command "import runpy; runpy.run_path('PATH/at_work/1/make.py', run_name='__main__')"
"""

import gzip
import json
import shutil
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from tests.promises.filling import fill
from tests.promises.reading import as_read

STORED = Path(__file__).with_name("stored")
AT_WORK = Path(__file__).with_name("at_work")


def store(name):
    (folder := STORED / name).mkdir(parents=True)
    call_command("migrate", verbosity=0)
    fill()
    call_command("backup", folder / "backup.zip")
    with TemporaryDirectory() as scratch, tarfile.open(folder / "home.tar.xz", "w:xz") as archive:
        connection.cursor().execute("VACUUM INTO %s", [f"{scratch}/chartsift.sqlite3"])
        for own in ("models", "uploads"):
            shutil.copytree(settings.HOME / own, Path(scratch, own))
        archive.add(scratch, ".")
    read = as_read()
    # The backup could not hold the record of its own making.
    read["audit log"].pop()
    (folder / "as_read.json.gz").write_bytes(gzip.compress(json.dumps(read).encode()))
