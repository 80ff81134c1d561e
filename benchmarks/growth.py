"""How the desks, a lead's pages, the draws and the search grow with a project.

Each size gets a site of its own, on the PostgreSQL server that DATABASE_URL names, and the sites are measured in turn.
Each figure is the CPU time of Chartsift and the database together. So the server must be on this machine, which must
run Linux, and the user must be a superuser. `growth_site.py` says what the sites hold.
"""

import argparse
import json
import os
import statistics
from contextlib import ExitStack
from pathlib import Path

from checkouts import THIS_CHECKOUT, MeasuredSite, site_of

REPEATS = 9
STEPS = 25
DESKS = ["physician", "abstractor", "coder"]
PAGES = [
    *["portal:project", "notes:list", "studies:list", "jobs:list"],
    *["coding:overview", "coding:worklist", "coding:dashboard", "coding:audits", "coding:hand_offs", "coding:learning"],
    *["studies:study", "studies:edit", "gold:rounds", "gold:new_round", "screening:overview", "screening:export_flow"],
    *["screening:criteria", "screening:classifiers", "screening:audits", "screening:patients", "screening:form"],
    *["screening:recruitment", "screening:double", "screening:data", "portal:home"],
]
SEARCHES = [
    *({"words": words} for words in ["patient", "chf", "takotsubo", "zzzz", "nausea vomiting", "cardio*"]),
    *({"words": words} for words in ['"heart failure"', '"no chest pain"', 'chf OR "heart failure" -family']),
    {"words": "the and of to was with in a is patient for no on this at were as or that"},
    {"words": "zzzz patient"},
    {"words": '"failure heart pain"'},
    {"words": "pain", "patient": "P77"},
    {"words": "pain", "first": "2026-04-01", "last": "2026-04-01"},
    {"words": "pain", "code": "I50"},
]
Sites = dict[int, MeasuredSite]


def compare(sites: Sites, label: str, request: str, *arguments: object, repeats: int = 1) -> None:
    """Print each size's median, and the ratio of the largest size's to the smallest's."""
    turns = [{size: site.ask(request, *arguments)["cpu_ms"] for size, site in sites.items()} for _ in range(repeats)]
    medians = {size: round(statistics.median(turn[size] for turn in turns), 1) for size in sites}
    ratio = round(medians[max(sites)] / medians[min(sites)], 2)
    print(json.dumps({"measure": label, "cpu_ms": medians, "ratio": ratio}), flush=True)


def measure_pages(sites: Sites) -> None:
    compare(sites, "the jobs that count again", "count_again")
    for name in PAGES:
        compare(sites, name, "open_page", name, repeats=REPEATS)


def measure_draws(sites: Sites) -> None:
    compare(sites, "drawing a round", "draw_round")
    compare(sites, "starting a recall audit", "start_audit")


def measure_desks(sites: Sites) -> None:
    for desk in DESKS:
        compare(sites, f"{desk}: opening the desk", "open_desk", desk, repeats=REPEATS)
        compare(sites, f"{desk}: save and next", f"step_of_{desk}", repeats=STEPS)


def measure_search(sites: Sites) -> None:
    compare(sites, "indexing every note", "index")
    for typed in SEARCHES:
        compare(sites, " ".join(typed.values()), "search", "Hospital", typed, repeats=REPEATS)
    compare(sites, "patient, in a small project", "search", "Small", SEARCHES[0], repeats=REPEATS)


# Each measure is taken at the largest size, and at this smaller one.
MEASURES = {
    "pages": (measure_pages, 10_000),
    "draws": (measure_draws, 10_000),
    "desks": (measure_desks, 10_000),
    "search": (measure_search, 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mtsamples/")
    parser.add_argument("--notes", type=int, default=1_100_000, help="the largest size, as a multiple of 5000")
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--against", type=Path, help="another checkout, which draws a round at the largest size")
    options = parser.parse_args()
    if not os.environ.get("DATABASE_URL"):
        parser.error("Set DATABASE_URL.")
    with ExitStack() as stack:
        sites = {}
        for size in sorted({options.notes, *(MEASURES[name][1] for name in options.measures)}):
            sites[size] = stack.enter_context(site_of(THIS_CHECKOUT, options.data, "growth_site.py"))
            sites[size].ask("build", size)
        for name in options.measures:
            measure, smaller_size = MEASURES[name]
            measure({size: sites[size] for size in (smaller_size, options.notes)})
        if options.against:
            other = stack.enter_context(site_of(options.against.resolve(), options.data, "growth_site.py"))
            other.ask("build_notes_alone", options.notes)
            cpu_ms = {
                name: site.ask("draw_round")["cpu_ms"]
                for name, site in [("this", sites[options.notes]), ("other", other)]
            }
            print(json.dumps({"measure": "drawing a round", "notes": options.notes, "cpu_ms": cpu_ms}))


if __name__ == "__main__":
    main()
