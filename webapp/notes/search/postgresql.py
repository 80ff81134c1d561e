"""The search index on PostgreSQL: a row for each note, under a GIN index that is divided into shelves.

A shelf holds one project's notes within one block of ids. Its name is put before each of their words, so the index has
"7.12.fever" for project 7's twelfth block. A search therefore meets no other project's notes, and goes from the newest
shelf only until it has enough. Indexing adds to one shelf, however large the rest has grown.

A row's `lexemes` are its distinct words, so named. Its `words` are all of them in order, and settle whether it has a
phrase. Both are written out here, since PostgreSQL's own parser reads nausea/vomiting as one word.
"""

from collections.abc import Sequence

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from ml.text.query import Query, QueryTerm, words
from webapp import bulk
from webapp.notes.models import Note

# The shelves' names rest on this, so a migration that changes it must rebuild the index.
_IDS_IN_A_BLOCK = 4096
_MOST_BLOCKS_AT_ONCE = 32
# If no more notes than this pass a search's filters, their rows are read and the shelves are not used.
_MOST_NOTES_READ = 3000
# A word is cut to this many characters in both the lexemes and the query, so the two still match.
_LONGEST_WORD = 100
# A `tsvector` holds under 1 MiB. A note with more has this one lexeme, which every search asks for.
_MOST_BYTES_OF_LEXEMES = 500_000
_ANY_WORD = "_"
# This stands for a shelf's name in a query. No word has it.
_SHELF = "#"

# New entries wait in a list that every search reads through. Only the index's owner may have it emptied.
_FILE_NEW_ENTRIES_SQL = """
    SELECT gin_clean_pending_list(oid) FROM pg_class
    WHERE oid = 'notes_search_by_lexemes'::regclass AND pg_has_role(relowner, 'USAGE')
"""
# ARRAY makes PostgreSQL search the shelves once, and not again for each note that it thinks of joining to them.
_SEARCH_SHELVES_SQL = """
    SELECT unnest(ARRAY(
        SELECT note_id FROM unnest(%s::tsquery[]) AS shelf_query JOIN notes_search ON lexemes @@ shelf_query
        WHERE (%s AND has_every_lexeme) OR ({words_match})
    ))
"""


class PostgreSQLIndex:
    """The index as the table `notes_search`."""

    def add(self, project_id: int, notes: Sequence[tuple[int, str]]) -> None:
        rows = (_row_of(project_id, note_id, text) for note_id, text in notes)
        bulk.copy_rows("notes_search", ["note_id", "has_every_lexeme", "lexemes", "words"], rows)
        with connection.cursor() as cursor:
            cursor.execute(_FILE_NEW_ENTRIES_SQL)

    def remove(self, notes: Sequence[tuple[int, str]]) -> None:
        note_ids = [note_id for note_id, _ in notes]
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM notes_search WHERE note_id = ANY(%s)", [note_ids])

    def find_newest(self, project_id: int, query: Query, among: QuerySet[Note], before: int, limit: int) -> list[int]:
        """Return the ids of the newest `limit` notes of `among` that match the query and have an id below `before`."""
        newest_first = among.filter(pk__lt=before).order_by("-pk").values_list("pk", flat=True)
        newest_ids = list(newest_first[: _MOST_NOTES_READ + 1])
        if len(newest_ids) <= _MOST_NOTES_READ:
            return _read_rows(newest_ids, query, limit)

        oldest_id = newest_first.last() or 0
        blocks = range(newest_ids[0] // _IDS_IN_A_BLOCK, oldest_id // _IDS_IN_A_BLOCK - 1, -1)
        found: list[int] = []
        # A common word is found often enough in the first block. For a rare one, each step takes twice as many.
        step = 1
        while blocks and len(found) < limit:
            matches = _search_shelves([_shelf_name(project_id, block) for block in blocks[:step]], query)
            found += newest_first.filter(pk__in=matches)[: limit - len(found)]
            blocks = blocks[step:]
            step = min(2 * step, _MOST_BLOCKS_AT_ONCE)
        return found


def _shelf_name(project_id: int, block: int) -> str:
    return f"{project_id}.{block}."


def _row_of(project_id: int, note_id: int, text: str) -> tuple[int, bool, str, str]:
    """Return a note's row. Its words have a space on each side, so that a search can ask for whole ones."""
    shelf = _shelf_name(project_id, note_id // _IDS_IN_A_BLOCK)
    note_words = words(text)
    distinct_words = set(note_words)
    if max(map(len, distinct_words), default=0) > _LONGEST_WORD:
        distinct_words = {word[:_LONGEST_WORD] for word in distinct_words}
    lexemes = shelf + f" {shelf}".join(distinct_words)
    has_every_lexeme = len(lexemes.encode()) <= _MOST_BYTES_OF_LEXEMES
    return note_id, has_every_lexeme, lexemes if has_every_lexeme else shelf + _ANY_WORD, f" {' '.join(note_words)} "


def _read_rows(note_ids: list[int], query: Query, limit: int) -> list[int]:
    """Return the newest `limit` of these notes whose words match the query."""
    words_match, phrases = _words_match_sql(query)
    ids = bulk.id_list(note_ids)
    # OFFSET keeps the inner query apart, so that rows are read only until there are enough.
    newest_first = f"SELECT note_id, words FROM notes_search WHERE note_id IN ({ids.sql}) ORDER BY 1 DESC OFFSET 0"
    sql = f"SELECT note_id FROM ({newest_first}) AS listed WHERE {words_match} ORDER BY 1 DESC LIMIT %s"
    with connection.cursor() as cursor:
        cursor.execute(sql, [*ids.params, *phrases, limit])
        return [note_id for (note_id,) in cursor.fetchall()]


def _search_shelves(shelves: Sequence[str], query: Query) -> RawSQL:
    """Return a subquery of the ids of the notes on these shelves that match the query."""
    tsquery = _tsquery(query)
    lexemes_settle_it = not any(term.is_phrase for group in [*query.wanted, query.unwanted] for term in group)
    words_match, phrases = _words_match_sql(query)
    parameters = [[tsquery.replace(_SHELF, shelf) for shelf in shelves], lexemes_settle_it, *phrases]
    return RawSQL(_SEARCH_SHELVES_SQL.format(words_match=words_match), parameters)


def _tsquery(query: Query) -> str:
    """Write a query that finds every match on a shelf, such as (#chf | #heart & #fail:*) & !#gout | #_.

    It asks for a phrase's words in any order.
    """
    conditions = [f"({' | '.join(map(_tsquery_of_term, group))})" for group in query.wanted]
    conditions += [f"!{_tsquery_of_term(term)}" for term in query.unwanted if not term.is_phrase]
    return f"{' & '.join(conditions)} | {_SHELF}{_ANY_WORD}"


def _tsquery_of_term(term: QueryTerm) -> str:
    every_word = " & ".join(_SHELF + word[:_LONGEST_WORD] for word in term.words)
    return f"{every_word}:*" if term.is_prefix else every_word


def _words_match_sql(query: Query) -> tuple[str, list[str]]:
    """Return the SQL condition that a row's `words` match the query, and its parameters."""
    has_term = "strpos(words, %s) > 0"
    conditions = [f"({' OR '.join([has_term] * len(group))})" for group in query.wanted]
    conditions += [f"NOT {has_term}"] * len(query.unwanted)
    terms = [term for group in [*query.wanted, query.unwanted] for term in group]
    return " AND ".join(conditions), [f" {' '.join(term.words)}{'' if term.is_prefix else ' '}" for term in terms]
