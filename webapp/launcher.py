"""The `chartsift` command, which `manage.py` also runs."""

import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    # Every file that we write may hold patient data.
    os.umask(0o077)
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    execute_from_command_line(["chartsift", *sys.argv[1:]])
