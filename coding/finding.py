"""What the desk's search offers for what the coder has typed, laid out for templates/coding/found.html.

That is one of three things: a list of codes to add at once, the next step of building a procedure's code, or the codes
that match. A `Workspace` is the open encounter with its codes and releases. A release is the edition of a code set for
the encounter's date, and an entry is one of its codes. A category is the start that related codes share, such as the
I50 of I50.22.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coding.code_keys import key_of
from coding.code_lists import ListedCode, describe_left_out, read_code_list
from coding.quotes import MAX_QUOTE_LENGTH
from coding.workspace import Workspace
from ml.errors import InputError
from ml.terminology.codes import DIAGNOSES, PROCEDURES, Code, cpt_or_hcpcs, possible_systems
from ml.terminology.concepts import category_by_spelling
from webapp.catalogue import coder, search
from webapp.catalogue.code_set import CodeEntry
from webapp.catalogue.procedure_builder import BuilderStep, next_step
from webapp.catalogue.releases import Releases

# A search with one of these purposes chooses the admitting diagnosis, or builds a procedure's code.
_ADMITTING = "admitting"
_BUILD = "build"
_PROCEDURE_LENGTH = len("0DTJ4ZZ")


@dataclass
class FoundCodeRow:
    """A code in the search's list."""

    key: str
    entry: CodeEntry
    term: str  # what it was found by, if that is not its title
    is_assigned: bool
    is_procedure: bool


def lay_out_search(workspace: Workspace, query: str, replacing: Code | None, purpose: str) -> dict[str, Any]:
    """Return the template's variables. `replacing` is the code that is being swapped, if one is."""
    is_adding = not replacing and purpose != _ADMITTING
    try:
        listed = read_code_list(workspace.releases, query)
    except InputError as refusal:
        # A modifier may be only half typed.
        return {"query": query, "problem": str(refusal)}
    if listed and is_adding:
        rows = [_describe_listed(workspace, item) for item in listed]
        return {"query": query, "listed": rows, "problem": describe_left_out(query, listed)}
    if len(query) > MAX_QUOTE_LENGTH:
        return {
            "query": query,
            "problem": f"That is no list of codes, and a search takes {MAX_QUOTE_LENGTH} characters.",
        }
    if building := _builder_for(workspace, query, purpose):
        return {"query": query, **building}

    # The automatic coder adds results from ICD-10-CM's index, and takes some seconds to load. It may start or finish
    # loading during the search, so that is asked both before and after.
    was_loading = coder.is_being_made()
    matches = _search(workspace, query, listed, replacing, purpose)
    return {
        "query": query,
        "found": [_row_for(match, workspace) for match in matches],
        "index_is_loading": was_loading or coder.is_being_made(),
        # These are short words of the query that no result holds, and that may be unknown abbreviations.
        "left_out": search.unknown_abbreviations(query, matches) if matches and query else [],
        "typed": _offer_as_typed(workspace.releases, query, matches),
        # This is the release of the procedure codes, which only an inpatient is coded with.
        "procedures": workspace.releases.procedures if workspace.is_inpatient else None,
    }


def _describe_listed(workspace: Workspace, item: ListedCode) -> dict[str, str]:
    entry = workspace.releases.entry(item.code)
    return {
        "code": "-".join([item.code.code, *item.modifiers]),
        "title": entry.title if entry else f"Not in {workspace.releases[item.code.system].name}",
    }


def _builder_for(workspace: Workspace, query: str, purpose: str) -> dict[str, Any]:
    """Return the variables for the next step of a procedure's code, or none if the query is not the start of one.

    Unless the coder has asked for the builder, only an inpatient's query that begins with a digit is taken for that,
    as a few procedures begin as diagnoses do.
    """
    is_asked_for = purpose == _BUILD
    if not is_asked_for and not (workspace.is_inpatient and not purpose and query[:1].isdigit()):
        return {}
    release = workspace.releases.procedures
    if step := next_step(release, query):
        return {"step": step}
    # A last character that no code has is refused, and the valid ones are offered again.
    last_valid: BuilderStep | None = None
    is_a_whole_code = len(query) == _PROCEDURE_LENGTH and release.entry(query.upper())
    if is_asked_for and query[:1].isdigit() and not is_a_whole_code:
        last_valid = next_step(release, query[:-1])
    return {"step": last_valid, "problem": f"No code begins with {query.upper()}."} if last_valid else {}


def _search(
    workspace: Workspace, query: str, listed: Sequence[ListedCode], replacing: Code | None, purpose: str
) -> list[search.FoundCode]:
    """Return the codes for a query. The neighbors of a code that is being swapped come first.

    Its neighbors are the codes of its category. With no query, the list is the codes below and beside it, or for the
    admitting diagnosis, those that are assigned. Words find procedures only for an inpatient. `listed` has the query's
    codes if it is a list, of which the coder then chooses one.
    """
    releases = workspace.releases
    if replacing and not query:
        return search.neighbours(releases[replacing.system], replacing)
    if purpose == _ADMITTING and not query:
        entries = (releases.entry(line.code) for line in workspace.diagnoses)
        return [search.FoundCode(entry) for entry in entries if entry]
    with_procedures = purpose == _BUILD or (workspace.is_inpatient and purpose != _ADMITTING)
    if listed:
        matches = [search.FoundCode(entry) for code, _ in listed if (entry := releases.entry(code))]
    else:
        matches = search.find(releases, query, with_procedures)
    if purpose:
        wanted_systems = DIAGNOSES if purpose == _ADMITTING else PROCEDURES
        matches = [match for match in matches if match.entry.system in wanted_systems]
    if replacing:
        # A swap is likeliest to stay in the category.
        category = category_by_spelling(replacing)
        matches.sort(key=lambda match: match.entry.category != category)
    return matches


def _row_for(match: search.FoundCode, workspace: Workspace) -> FoundCodeRow:
    return FoundCodeRow(
        key=key_of(match.entry.key),
        entry=match.entry,
        term=match.term,
        is_assigned=match.entry.key in workspace.sheet.codes,
        is_procedure=match.entry.system in PROCEDURES,
    )


def _offer_as_typed(releases: Releases, query: str, matches: Sequence[search.FoundCode]) -> dict[str, str] | None:
    """Return a row for the query itself, if it is spelled as a code that the release lacks.

    A code that is newer than the loaded release can still be assigned, and its error then overridden. Return None if
    the query is not meant as a code, or if a result is that code or starts with it.
    """
    # B12 and T2DM are spelled as codes, but count as such only if the search found nothing for them.
    is_spelled_as_a_code = bool(possible_systems(query) or cpt_or_hcpcs(query))
    is_meant_as_a_code = search.is_a_code(query) or (is_spelled_as_a_code and not matches)
    if not is_meant_as_a_code:
        return None
    code = releases.code_for(query)
    if any(match.entry.code.startswith(code.code) for match in matches):
        return None
    return {"key": key_of(code), "code": code.code, "release": releases[code.system].name}
