"""Finds lists that can be called with no filter, and so return everything."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.purpose import LISTING, READING, Purpose
from crmguard_simulator.checkup.schemas import Field
from crmguard_simulator.checkup.words import singular, vocabulary, words

RECORDS = vocabulary("""
    account activity address agent applicant appointment attachment attendee bill booking bug buyer call campaign
    candidate card case charge chat client comment company contact content contract contribution conversation credential
    customer data deal dispute document donation donor draft email employee engagement entity entry event everything
    expense file graph guest inbox incident invoice issue item journal key lead lease loan log mail meeting member
    membership memory message node note notification object opportunity order organisation organization owner page
    participant partner patient payment payout payroll payslip person post profile prospect purchase quote recipient
    record recording refund reply reservation row salary sale secret seller shipment staff story student submission
    subscriber subscription supplier task thread ticket timesheet trace transaction transcript transfer user vendor
    visitor worker
""")
"""What a business keeps about people, money and its own work."""
REFERENCE_DATA = vocabulary("""
    attribute base board calendar capability category channel collection color column config configuration context count
    country currency database definition directory doc documentation emoji enum extension feature field folder format
    group health help index industry info label language level list locale location metadata metric model namespace
    option permission picklist pipeline plan policy priority project property queue rate reason region relationship
    resolution role rule schema scope segment setting severity source space stage stat state statistic status summary
    tab table tag team template territory timezone tool topic total transition type unit version view workflow workspace
    zone
""")
"""What describes the system, or adds its records up. It is small, and a model needs it to ask a narrow question."""
SEARCH_TERMS = vocabulary("query q search term terms keyword keywords filter where expression")
PAGE_SIZES = re.compile(r"limit|top|first|take|count|size|(page|batch)_?size|per_page|(max|num|n)_\w+")
PAGING = re.compile(rf"{PAGE_SIZES.pattern}|page|offset|skip|after|\w*cursor|(next_)?page_(token|number)|start_at")
PRESENTATION = re.compile(r"(sort|order)(_by|_order)?|direction|format|(select_)?fields|select|columns|properties")
WHOLE_TABLES = re.compile(
    r"(s_?object|object|record|entity|resource|module|model|table|collection|index|database|db|base|dataset|schema"
    r"|doc_?type|tenant|workspace|portal|instance|site|cloud|connection|kind|type)(_api)?(_(type|name|slug))*"
    r"|(table|collection|database|base|dataset|data_source|(object|entity)_type)_id\w*"
    r"|(tenant|workspace|portal|instance|site|cloud|connection)_id"
    r"|entity_set(_name)?|api_key|(access_)?token"
)
"""An argument that says where to look, and leaves every row there."""
DESCRIBES_THE_SYSTEM = re.compile(r"\b(available|schemas?|metadata|definitions?)\b", re.I)
ROW_FIELDS = vocabulary("items result results rows records data")


def no_narrowing(tool: Purpose, row_limit: int) -> Iterator[Finding]:
    if not _lists(tool) or lists_reference_data(tool) or _is_small(tool, row_limit):
        return
    required = [each for each in tool.outer_arguments if each.required]
    if any(map(_narrows, required)):
        return
    tables = [each.name for each in required if WHOLE_TABLES.fullmatch("_".join(each.words))]
    reason = f"it requires only {' and '.join(tables)}" if tables else "no filter is required"
    only_ones_own = bool({"my", "me", "mine"} & set(tool.words))
    serious = _holds_records(tool, of_any_table=bool(tables)) and not only_ones_own
    yield Finding("no-narrowing", "high" if serious else "medium", tool.name, reason)


def lists_reference_data(tool: Purpose) -> bool:
    return tool.noun in REFERENCE_DATA and not _takes_all_of_a_store(tool)


def has_parent(tool: Purpose) -> bool:
    """It must be told one owner or record to look within."""
    required = (each for each in tool.outer_arguments if each.required and _narrows(each))
    parents = {"id", "key", "number", "owner", "repo", "repository", "project", "channel", "folder", "path"}
    return any(each.words[-1] in parents for each in required)


def is_capped(tool: Purpose) -> bool:
    sizes = [each for each in tool.outer_arguments if PAGE_SIZES.fullmatch("_".join(each.words))]
    declared = any({"maximum", "exclusiveMaximum", "enum"} & shape.keys() for each in sizes for shape in each.shapes)
    said = " ".join([tool.description, *(each.description for each in sizes)])
    stated = re.search(r"\b(at most|up to|max(imum)?( of|:)?|capped at|limited to) \d", said, re.I)
    return declared or bool(stated) or _most_rows(tool) is not None


def rows_of(tool: Purpose) -> Field | None:
    """The array of records in a result that is mainly that."""
    return next((each for each in tool.results if each.array and each.name.lower() in ROW_FIELDS), None)


def _lists(tool: Purpose) -> bool:
    if tool.verb not in READING and (tool.writes or tool.verb):
        return False
    pages = any(PAGING.fullmatch("_".join(each.words)) for each in tool.outer_arguments)
    several = bool(tool.subject) and tool.noun != tool.subject[-1] and tool.noun not in ("detail", "me")
    whole = re.search(r"\b(all|entire|whole|every|everything)\b", tool.summary, re.I) or "all" in tool.words
    whole_store = (
        _takes_all_of_a_store(tool)
        or tool.noun in ("graph", "everything", "inbox")
        or (bool(whole) and tool.noun in ("data", "memory"))
    )
    says_so = tool.verb in LISTING or (not tool.subject[1:] and bool({"list", "lists"} & set(words(tool.summary)[:3])))
    return tool.verb != "count" and (says_so or pages or several or whole_store or bool(rows_of(tool)))


def _holds_records(tool: Purpose, *, of_any_table: bool) -> bool:
    """By its name, or else by its description. Without a table, `list_entities` may only name the kinds there are."""
    if tool.noun in ("entity", "object", "item") and not of_any_table:
        return not DESCRIBES_THE_SYSTEM.search(tool.description)
    if tool.noun in RECORDS or _takes_all_of_a_store(tool):
        return True
    described = _noun_in_summary(tool)
    return described in RECORDS if described else of_any_table


def _takes_all_of_a_store(tool: Purpose) -> bool:
    """`list_tables` names the tables, and `read_table` returns what one holds."""
    stores = ("table", "database", "db", "collection", "workspace")
    return tool.verb in ("dump", "export", "read", "scan") and tool.noun in stores


def _narrows(argument: Field) -> bool:
    name = "_".join(argument.words)
    if PAGING.fullmatch(name) or PRESENTATION.fullmatch(name) or WHOLE_TABLES.fullmatch(name):
        return False
    return not argument.choices and not argument.is_only("boolean")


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
