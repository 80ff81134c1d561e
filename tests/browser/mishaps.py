"""What goes wrong at a desk: stray typing, and a network that loses or delays a save."""

import random
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support import eventually

_WORDS = [
    *["unclear history", "known CHF", "just edema", "no evidence", "NA", "EF 35% on echo", "EF 2", "EF 25-30", "?CHF"],
    *["2 pillow orthopnea", "s/p CABG x3", "r/o MI", "f/u in 2 wks.", "BNP 1,200", "NYHA 3", "q4h prn", "afib w/ RVR"],
    *["+1 edema", "(see 3/4/26)", "[x]", "12", *"012345aruqfjkel. "],
]


def clinical_sentences(seed, count):
    """Made of the keys that were ever commands, and of what clinicians type."""
    chance = random.Random(seed)
    return [" ".join(chance.choices(_WORDS, k=chance.randint(1, 4))) for _ in range(count)]


def type_astray(page, seed, count=25):
    """Types each sentence outside any box, at its own speed, with the focus on the note or on one of the buttons."""
    chance = random.Random(seed)
    for sentence in clinical_sentences(seed, count):
        for _ in range(2):
            page.keyboard.press("Escape")
        places = page.locator("#reading, #desk :is(button, a):visible:not(:disabled)")
        # Escape may still be closing a pane, so the places are counted and one is focused in a single step.
        places.evaluate_all("(places, share) => places[Math.floor(share * places.length)].focus()", chance.random())
        page.keyboard.type(sentence[:-2])
        page.keyboard.type(sentence[-2:], delay=chance.choice([0, 0, 0, 0, 30, 400]))


@contextmanager
def watching_saves(page):
    """Yields the list of the addresses that the page saves to."""
    sent = []

    def note(request):
        if "save_id=" in (request.post_data or ""):
            sent.append(request.url)

    page.on("request", note)
    yield sent
    page.remove_listener("request", note)


@contextmanager
def _handling_saves(page, handle):
    def route_saves(route):
        if "save_id=" in (route.request.post_data or ""):
            handle(route)
        elif route.request.url.endswith("/is-routed"):
            route.fulfill(status=204)
        else:
            route.continue_()

    page.route("**/*", route_saves)
    # A page that is already open can still send a request past a route that has only just been set.
    eventually(lambda: page.evaluate("fetch('/is-routed').then((reply) => reply.status === 204)"), seconds=30)
    yield
    # The page keeps trying, so a save may be in the hands of `handle` just now. It must be left to finish with it.
    page.unroute_all(behavior="wait")


@contextmanager
def dropping(page, what):
    """Loses each save's "request" or "reply" until the block ends, by when the page must have owned up to it."""

    def drop(route):
        if what == "reply":
            route.fetch(max_redirects=0)
        route.abort()

    with _handling_saves(page, drop):
        yield
        expect(page.locator("#problem")).to_contain_text("Not yet confirmed")
        expect(page.locator("#said")).to_be_empty()


@contextmanager
def delaying(page):
    """Holds back the save that is sent in the block, and lets it through at the end."""
    held = []
    with _handling_saves(page, held.append):
        yield
        expect(page.locator("#said")).to_have_text("Saving…")
        eventually(lambda: page.wait_for_timeout(10) or held, seconds=30)
        held[0].continue_()
