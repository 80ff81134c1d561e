"""Server CPU at each desk to save and get the next piece of work, and at the abstractors' to open a long record.

Each measure sends what the desk sends, through the whole Django stack. With `--against`, another checkout is measured
in the same run, in turn with this one, as the machine's speed drifts. Each gets a new SQLite database, or a new one on
the PostgreSQL server that DATABASE_URL names. That server's CPU is counted too, if it runs on this machine.
"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path

from checkouts import THIS_CHECKOUT, MeasuredSite, means_of, ratios_of, site_of

STEPS_TO_WARM_UP = 5
DESKS = ["physician", "abstractor", "coder"]


def measure_steps(sites: dict[str, MeasuredSite], desk: str, step_count: int) -> None:
    """Save and go on to the next, over and over, on MTSamples notes."""
    for site in sites.values():
        site.ask(f"prepare_{desk}", STEPS_TO_WARM_UP + step_count)
    turns = [
        {name: site.ask(f"step_of_{desk}") for name, site in sites.items()}
        for _ in range(STEPS_TO_WARM_UP + step_count)
    ]
    means = {name: means_of([turn[name] for turn in turns[STEPS_TO_WARM_UP:]]) for name in sites}
    measure = {"measure": "save and next", "desk": desk}
    for name, figures in means.items():
        print(json.dumps({**measure, "checkout": name, "steps": step_count, **figures}))
    if "other" in means:
        print(json.dumps({**measure, "ratio": "this to other", **ratios_of(*means.values())}), flush=True)


def measure_records(name: str, site: MeasuredSite, sizes: list[int], repeats: int, *, has_form: bool) -> None:
    """Open two patients, all of whose notes are flagged. Every note is the same, so that only their number differs."""
    beforehand = site.ask("prepare_records", sizes, has_form)
    # Opening the short record first fills the process's caches. The long one's first opening is counted.
    site.ask("open_record", sizes[0])
    turns = [{size: site.ask("open_record", size) for size in sizes} for _ in range(repeats)]
    means = {size: means_of([turn[size] for turn in turns]) for size in sizes}
    measure = {"measure": "open a record", "checkout": name, "form": has_form}
    print(json.dumps(measure | beforehand))
    for size, figures in means.items():
        print(json.dumps({**measure, "notes": size, **figures}))
    print(json.dumps({**measure, "ratio": "long to short", **ratios_of(means[sizes[1]], means[sizes[0]])}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mtsamples/")
    parser.add_argument("--against", type=Path, help="another checkout, such as one of the first release")
    parser.add_argument("--measures", nargs="+", choices=[*DESKS, "records"], default=[*DESKS, "records"])
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--sizes", type=int, nargs=2, default=[20, 2000], help="the notes of the two records")
    arguments = parser.parse_args()
    checkouts = {"this": THIS_CHECKOUT, "other": arguments.against and arguments.against.resolve()}
    with ExitStack() as stack:
        sites = {name: stack.enter_context(site_of(path, arguments.data)) for name, path in checkouts.items() if path}
        for desk in DESKS:
            if desk in arguments.measures:
                measure_steps(sites, desk, arguments.steps)
        if "records" in arguments.measures:
            for has_form in (False, True):
                measure_records("this", sites["this"], arguments.sizes, repeats=10, has_form=has_form)
            if "other" in sites:
                # The first release has no form with proposals, and takes seconds for each opening.
                measure_records("other", sites["other"], arguments.sizes, repeats=1, has_form=False)


if __name__ == "__main__":
    main()
