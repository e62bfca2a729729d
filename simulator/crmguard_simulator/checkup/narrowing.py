"""Finds lists that can be called with no filter, and so return everything."""

import re
from collections.abc import Iterator
from functools import lru_cache

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.nouns import MESSAGES, RECORDS, REFERENCE_DATA, STORES
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.schemas import Field
from crmguard_simulator.checkup.verbs import LISTING, READING
from crmguard_simulator.checkup.words import singular, vocabulary, words

SEARCH_TERMS = vocabulary("query q search term terms keyword keywords filter where expression")
PAGE_SIZES = re.compile(
    r"(\w+_)?(limit|per_page)|top(_[kn])?|first|take|count|(page_?|batch_|sample_)?size|(max|num|n)_\w+"
)
PAGING = re.compile(rf"{PAGE_SIZES.pattern}|page|offset|skip|after|\w*cursor|(next_|page_)+(token|num|number)|start_at")
PRESENTATION = re.compile(r"(sort|order)(_\w+)?|direction|(\w+_)?(format|fields|columns)|select|properties")
TABLES = re.compile(
    r"(s_?object|object|record|entity|resource|module|model|table|collection|index|dataset|sheet|doc_?type|kind|type)"
    r"(_(api|logical|set))?(_(type|name|slug))*|(table|collection|database|dataset|data_source|\w+_type)_id\w*"
)
SYSTEMS = re.compile(
    r"(database|db|base|schema|keyspace|tenant|workspace|portal|instance|site|cloud|connection|region)(_(name|id|url))?"
    r"|api_key|(access_)?token|password|subdomain|ctx"
)
"""These two say where to look, and leave every row there."""
MAILBOXES = re.compile(r"(account|mailbox|folder)(_name)?")
"""To a list of messages, such an argument is what a table is to a list of rows."""
TWO_SENSES = vocabulary("account address agent client driver entity entry item key node object profile record request")
"""These name a business's records, and also the parts of a system, as in `list_ssh_keys`."""
TECHNICAL = vocabulary("""
    access api available catalog config configured connected dns email imap ip ledger mail menu network oauth service
    ssh
""")
DESCRIBES_THE_SYSTEM = re.compile(
    r"\b(available|configured|connected|supported|schemas?|metadata|definitions?|chart of|cluster)\b", re.I
)
FEW_VALUES = vocabulary("action operation state status")
"""Like a declared choice, each of these leaves a large part of the table."""
ROW_FIELDS = vocabulary("items result results rows records data")


def no_narrowing(tool: Purpose, row_limit: int) -> Iterator[Finding]:
    if not _lists(tool) or lists_reference_data(tool) or _is_small(tool, row_limit):
        return
    required = [each for each in tool.outer_arguments if each.required]
    if any(_narrows(tool, each) for each in required):
        return
    tables = [each.name for each in required if _names_a_table(tool, each)]
    reason = f"it requires only {' and '.join(tables)}" if tables else "no filter is required"
    only_ones_own = bool({"my", "me", "mine"} & set(tool.words))
    serious = _holds_records(tool, of_any_table=bool(tables)) and not only_ones_own
    yield Finding("no-narrowing", "high" if serious else "medium", tool.name, reason)


def lists_reference_data(tool: Purpose) -> bool:
    return _listed(tool) in REFERENCE_DATA and not _takes_all_of_a_store(tool)


@lru_cache(maxsize=1)
def has_parent(tool: Purpose) -> bool:
    """It must be told one owner or record to look within."""
    required = (each for each in tool.outer_arguments if each.required and _narrows(tool, each))
    parents = {"id", "key", "number", "owner", "repo", "repository", "project", "channel", "folder", "path"}
    return any(each.words[-1] in parents for each in required)


@lru_cache(maxsize=1)
def takes_a_table(tool: Purpose) -> bool:
    return any(each.required and TABLES.fullmatch("_".join(each.words)) for each in tool.outer_arguments)


@lru_cache(maxsize=1)
def is_capped(tool: Purpose) -> bool:
    sizes = [each for each in tool.outer_arguments if PAGE_SIZES.fullmatch("_".join(each.words))]
    declared = any({"maximum", "exclusiveMaximum", "enum"} & shape.keys() for each in sizes for shape in each.shapes)
    said = " ".join([tool.description, *(each.description for each in sizes)])
    stated = re.search(r"\b(at most|up to|max(imum)?( of|:)?|capped at|limited to) \d", said, re.I)
    return declared or bool(stated) or _most_rows(tool) is not None


def rows_of(tool: Purpose) -> Field | None:
    """The array of records in a result that is mainly that."""
    return next((each for each in tool.results if each.array and each.name.lower() in ROW_FIELDS), None)


def _listed(tool: Purpose) -> str:
    """`get_contact_list` lists contacts, and `get_contact_lists` does not."""
    return singular(tool.subject[-2]) if tool.subject[1:] and tool.subject[-1] == "list" else tool.noun


def _lists(tool: Purpose) -> bool:
    if "list" in tool.operations:
        return True
    if tool.verb not in READING and (tool.writes or tool.verb):
        return False
    pages = any(PAGING.fullmatch("_".join(each.words)) for each in tool.outer_arguments)
    several = _is_plural(tool) and tool.noun not in ("detail", "content", "me")
    whole = re.search(r"\b(all|entire|whole|every|everything)\b", tool.summary, re.I) or "all" in tool.words
    whole_store = (
        _takes_all_of_a_store(tool)
        or tool.noun in ("graph", "everything", "inbox")
        or (bool(whole) and tool.noun in ("", "data", "memory"))
    )
    opens_with_list = not tool.subject[1:] and bool({"list", "lists"} & set(words(tool.summary)[:3]))
    says_so = tool.verb in LISTING or opens_with_list or _listed(tool) != tool.noun
    return tool.verb != "count" and (says_so or pages or several or whole_store or bool(rows_of(tool)))


def _holds_records(tool: Purpose, *, of_any_table: bool) -> bool:
    """By its name, or else by its description. Without a table, `list_entities` may only name the kinds there are."""
    if {"allowed", "supported"} & set(tool.subject):
        return False
    if tool.noun in TWO_SENSES and not of_any_table:
        return TECHNICAL.isdisjoint(tool.subject) and not DESCRIBES_THE_SYSTEM.search(tool.summary)
    if _listed(tool) in RECORDS or _takes_all_of_a_store(tool):
        return True
    described = _noun_in_summary(tool)
    if described:
        return described in RECORDS and (of_any_table or described not in TWO_SENSES)
    # An unknown plural, as in `list_constraints`, is more likely about the table than in it.
    return of_any_table and not _is_plural(tool)


def _is_plural(tool: Purpose) -> bool:
    return bool(tool.subject) and tool.noun != tool.subject[-1]


def _takes_all_of_a_store(tool: Purpose) -> bool:
    """`list_tables` names the tables, and `read_table` returns what one holds."""
    is_one_store = bool(tool.subject) and tool.subject[-1] in STORES
    return is_one_store and tool.verb in ("dump", "export", "read", "scan", "peek", "sample", "preview", "query")


def _names_a_table(tool: Purpose, argument: Field) -> bool:
    name = "_".join(argument.words)
    return bool(TABLES.fullmatch(name) or (tool.noun in MESSAGES and MAILBOXES.fullmatch(name)))


def _narrows(tool: Purpose, argument: Field) -> bool:
    name = "_".join(argument.words)
    if any(each.fullmatch(name) for each in (PAGING, PRESENTATION, SYSTEMS)) or _names_a_table(tool, argument):
        return False
    may_be_empty = bool(argument.objects) and not any(each.get("required") for each in argument.objects)
    return not (argument.choices or argument.is_only("boolean") or may_be_empty or name in FEW_VALUES)


def _is_small(tool: Purpose, row_limit: int) -> bool:
    """With nothing to narrow by, a stated bound on the page is all that a list can offer."""
    only_paging = all(PAGING.fullmatch("_".join(each.words)) for each in tool.outer_arguments)
    return only_paging and (most := _most_rows(tool)) is not None and most <= row_limit


def _most_rows(tool: Purpose) -> int | None:
    rows = rows_of(tool)
    return most if rows and rows.array and isinstance(most := rows.array.get("maxItems"), int) else None


def _noun_in_summary(tool: Purpose) -> str:
    """For a name that does not say what it lists: the first plural that the description knows."""
    plurals = (singular(word) for word in words(tool.summary)[1:8] if singular(word) != word)
    return next((noun for noun in plurals if noun in RECORDS | REFERENCE_DATA), "")
