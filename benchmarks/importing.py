"""CPU time to import MTSamples notes and index them for searching, in turn with another checkout.

PostgreSQL's time is counted too, if DATABASE_URL names a server on this machine. Otherwise it uses SQLite.
"""

import argparse
import json
from pathlib import Path

from checkouts import THIS_CHECKOUT, means_of, ratios_of, site_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mtsamples/")
    parser.add_argument("--against", type=Path, required=True, help="another checkout, such as the first release")
    parser.add_argument("--notes", type=int, default=20_000)
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    with site_of(THIS_CHECKOUT, options.data) as this, site_of(options.against.resolve(), options.data) as other:
        pairs = [[site.ask("import_and_index", options.notes) for site in (this, other)] for _ in range(options.pairs)]
    seconds, other_seconds = map(means_of, zip(*pairs, strict=True))
    print(json.dumps({"this": seconds, "other": other_seconds, "times_as_fast": ratios_of(other_seconds, seconds)}))


if __name__ == "__main__":
    main()
