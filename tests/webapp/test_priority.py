"""Background work gives way to pages."""

import os
import subprocess
import sys

from tests.support import ROOT

LOWER_TWICE = """
import os
from webapp import priority
priority.BACKGROUND_NICENESS = os.nice(0) + 2
priority.give_way_to_pages()
priority.give_way_to_pages()
print(os.nice(0))
"""


def test_the_priority_is_lowered_once():
    niceness = subprocess.run([sys.executable, "-c", LOWER_TWICE], cwd=ROOT, capture_output=True, check=True).stdout
    assert int(niceness) == min(19, os.nice(0) + 2)
