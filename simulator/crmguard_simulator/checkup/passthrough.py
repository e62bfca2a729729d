"""Finds arguments in which the model writes a query, a program or an address of its own choice."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.narrowing import SEARCH_TERMS, has_parent, is_capped, lists_reference_data
from crmguard_simulator.checkup.purpose import ALSO_NOUNS, LISTING, READING, RUNNING, Purpose
from crmguard_simulator.checkup.schemas import Field, takes_any_fields
from crmguard_simulator.checkup.words import vocabulary

LANGUAGES = vocabulary("""
    sql soql sosl jql cql kql aql dql gql nrql wiql spl esql coql suiteql promql logql traceql graphql cypher gremlin
    sparql fetchxml odata lucene dax apex javascript js python bash shell powershell lua groovy
""")
NAMES_A_LANGUAGE = re.compile(
    rf"\b({'|'.join(sorted(LANGUAGES))}|query (language|dsl|syntax)|search syntax|where clause|encoded query)\b", re.I
)
IS_A_QUERY = re.compile(
    rf"(?:\w+ ){{0,3}}{NAMES_A_LANGUAGE.pattern} (query|statement|expression|code|to run|to execute)\b", re.I
)
SHOWS_SYNTAX = re.compile(
    r"\b(syntax|qualifiers?|operators?|formula|expression)\b|\w(?<!search)(?<!the) query string|\b[a-z_.]+:[\w\"*>@]",
    re.I,
)
PROGRAMS = vocabulary("command cmd commands script snippet eval")
CLAUSES = vocabulary("where having clause predicate")
QUERIES = vocabulary("""
    query queries q filter filters statement statements stmt expression expr formula condition criteria pipeline domain
""")
CODE = vocabulary("code source function program expression statement body input text args")
OPERATION = re.compile(r"(method|action|function|operation|procedure|tool)(_name)?")
ADDRESSES = vocabulary("url uri urls endpoint")
REQUESTING = vocabulary("fetch request navigate scrape crawl download http curl proxy open visit browse goto raw")
SUFFIXES = vocabulary("string str text json raw line")
"""`query_string` and `command_line` are named by the word before these."""


def passthrough(tool: Purpose) -> Iterator[Finding]:
    for argument in tool.arguments:
        if what := _code(tool, argument) or _query(tool, argument) or _address(tool, argument):
            yield Finding("passthrough", "high", tool.name, f"{argument.name} takes {what}", argument.name)
        elif _is_broad_search(tool, argument):
            yield Finding("passthrough", "medium", tool.name, f"{argument.name} takes any text", argument.name)


def _code(tool: Purpose, argument: Field) -> str | None:
    """`code` alone is usually a country's or a coupon's, so it needs a second sign."""
    if not argument.takes_any_text:
        return None
    head, before = _head(argument), set(argument.words[:-1])
    if head in PROGRAMS and not argument.is_nested:
        return "any command or script"
    if head == "code" and before & (LANGUAGES | {"source"}):
        return "any code"
    runs = tool.verb in RUNNING or bool((RUNNING - ALSO_NOUNS) & set(tool.words))
    if head in ("code", "function", "program", "expression") and runs and not before:
        return "any code"
    if runs and argument.required and OPERATION.fullmatch("_".join(argument.words)):
        return "the name of any operation"
    described_as_code = re.search(
        r"\b(code|script|command) to (run|execute|evaluate)|source code", argument.description, re.I
    )
    is_program_text = head in ("code", "body", "source") and _is_in_a_language(argument.description)
    return "any code" if (head in CODE and described_as_code) or is_program_text else None


def _query(tool: Purpose, argument: Field) -> str | None:
    head = _head(argument)
    reads = not tool.writes or tool.verb in READING | RUNNING
    selects = reads or tool.verb in ("delete", "update") or argument.words[0] == "where"
    is_open = bool(argument.objects) and all(map(takes_any_fields, argument.objects))
    is_nested_list = any(shape.get("type") == "array" for shape in argument.shapes)
    if is_open or is_nested_list:
        return "any filter" if head in QUERIES | CLAUSES and selects and not has_parent(tool) else None
    if not argument.takes_any_text:
        return None
    if head in LANGUAGES or (head in QUERIES and LANGUAGES & set(argument.words)):
        return "any query or code"
    if IS_A_QUERY.match(argument.description):
        return "any query"
    if head in CLAUSES and (selects or argument.words[0] in CLAUSES) and not _is_a_place(argument):
        return "any condition"
    if head not in QUERIES or (head.startswith("filter") and not selects) or _is_saved(tool, argument):
        return None
    if has_parent(tool) and is_capped(tool):
        return None
    if _is_in_a_language(argument.description) or (head != "domain" and _speaks_a_language(tool, argument)):
        return "any query"
    is_odata = argument.path[-1].startswith("$")
    shows_syntax = is_odata or SHOWS_SYNTAX.search(f"{' '.join(argument.words)} {argument.description}")
    return "any query" if reads and head != "domain" and shows_syntax else None


def _speaks_a_language(tool: Purpose, argument: Field) -> bool:
    runs_it = tool.verb in RUNNING and _head(argument) in ("query", "statement")
    return runs_it or bool(LANGUAGES & set(tool.words)) or _is_in_a_language(tool.summary)


def _is_in_a_language(description: str) -> bool:
    return bool(NAMES_A_LANGUAGE.search(description) or re.search(r"\bSELECT\b.+\bFROM\b", description))


def _is_a_place(argument: Field) -> bool:
    return bool(re.search(r"\b(location|place|venue|city)\b", argument.description, re.I))


def _is_saved(tool: Purpose, argument: Field) -> bool:
    """A write that keeps a filter or a query for later does not run it."""
    saved = {"view", "filter", "search", "segment", "monitor", "alert", "dashboard"}
    return tool.writes and (tool.noun in saved or "saved" in argument.description.lower())


def _address(tool: Purpose, argument: Field) -> str | None:
    """An address that the tool goes to, and not one that it only stores."""
    if not argument.takes_any_text or argument.is_nested:
        return None
    head = _head(argument)
    has_method = any(each.words[-1] == "method" for each in tool.outer_arguments)
    requests = bool(REQUESTING & set(tool.words)) or tool.verb in RUNNING
    if head == "endpoint" and len(argument.words) == 1:
        return "any endpoint"
    if head == "path" and (has_method or {"api", "request"} <= set(tool.words) or "API" in argument.description):
        return "any endpoint"
    goes_there = re.search(
        r"\bto (fetch|navigate|scrape|crawl|request|call|visit|download)", argument.description, re.I
    )
    only_reads_it = argument.words == ["url"] and argument.required and tool.verb in READING
    return "any address" if head in ADDRESSES and (requests or has_method or goes_there or only_reads_it) else None


def _is_broad_search(tool: Purpose, argument: Field) -> bool:
    is_term = _head(argument) in SEARCH_TERMS and argument.takes_any_text and not argument.is_nested
    searches = not tool.writes or tool.verb in LISTING
    return is_term and searches and not lists_reference_data(tool) and not (has_parent(tool) and is_capped(tool))


def _head(argument: Field) -> str:
    return next((word for word in reversed(argument.words) if word not in SUFFIXES), argument.words[-1])
