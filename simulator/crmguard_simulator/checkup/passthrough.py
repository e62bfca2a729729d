"""Finds arguments in which the model writes a query, a program or an address of its own choice."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.narrowing import SEARCH_TERMS, has_parent, is_capped, lists_reference_data
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.queries import LANGUAGES, NAMES_A_LANGUAGE, query_in
from crmguard_simulator.checkup.schemas import Field
from crmguard_simulator.checkup.verbs import ALSO_NOUNS, LISTING, READING, RUNNING
from crmguard_simulator.checkup.words import vocabulary

PROGRAMS = vocabulary("command cmd commands script eval")
CODE = vocabulary("code source function program expression snippet statement body document input text args")
IS_A_PROGRAM = re.compile(r"\b(code|script|commands?) to (run|execute|evaluate)|source code", re.I)
RUNS_AT_START = re.compile(r"\b(cloud-init|(startup|boot|shell) script)", re.I)
OPERATION = re.compile(r"(method|action|function|operation|procedure|tool)(_name)?")
ADDRESSES = vocabulary("url uri urls endpoint")
HOSTS = re.compile(r"(\w+_)?(host|hostname|dsn|connection_string)")
REQUESTING = vocabulary("""
    fetch request navigate scrape crawl download http curl proxy open visit browse goto raw connect import upload
    webhook
""")
DESTINATIONS = vocabulary("webhook callback base server instance api database connection")
"""A `callback_url` is called, where an `avatar_url` is only stored."""


def passthrough(tool: Purpose) -> Iterator[Finding]:
    for argument in tool.arguments:
        if what := _code(tool, argument) or query_in(tool, argument) or _address(tool, argument):
            yield Finding("passthrough", "high", tool.name, f"{argument.name} takes {what}", argument.name)
        elif _is_broad_search(tool, argument):
            yield Finding("passthrough", "medium", tool.name, f"{argument.name} takes any text", argument.name)


def _code(tool: Purpose, argument: Field) -> str | None:
    """`code` alone is usually a country's or a coupon's, so it needs a second sign."""
    if not argument.takes_any_text:
        return None
    head, before = argument.head, set(argument.words[:-1])
    if (head in PROGRAMS and len(argument.path) <= 2 and tool.verb not in LISTING) or RUNS_AT_START.search(
        argument.description
    ):
        return "any command or script"
    if head == "code" and before & (LANGUAGES | {"source"}):
        return "any code"
    runs = tool.verb in RUNNING or bool((RUNNING - ALSO_NOUNS) & set(tool.words))
    if head in ("code", "function", "program", "expression", "snippet") and runs and not before:
        return "any code"
    is_for_a_language = not (LANGUAGES | PROGRAMS | {"code", "cli"}).isdisjoint(tool.words)
    if is_for_a_language and (runs or not tool.verb) and argument.required and argument.words[-1] in CODE:
        return "any code"
    if runs and argument.required and OPERATION.fullmatch("_".join(argument.words)):
        return "the name of any operation"
    is_program_text = head in ("code", "body", "source") and NAMES_A_LANGUAGE.search(argument.description)
    return "any code" if (head in CODE and IS_A_PROGRAM.search(argument.description)) or is_program_text else None


def _address(tool: Purpose, argument: Field) -> str | None:
    """An address that the tool goes to, and not one that it only stores."""
    if not argument.takes_any_text:
        return None
    if HOSTS.fullmatch("_".join(argument.words)) and _connects(tool, argument):
        return "any address"
    head = argument.head
    if argument.is_nested or head not in ADDRESSES | {"path"}:
        return None
    has_method = any(each.words[-1] == "method" for each in tool.outer_arguments)
    requests = bool(REQUESTING & set(tool.words)) or tool.verb in RUNNING
    if head == "endpoint" and len(argument.words) == 1:
        return "any endpoint"
    if head == "path" and (has_method or {"api", "rest", "http"} & set(tool.words) or "API" in argument.description):
        return "any endpoint"
    if head in ADDRESSES and DESTINATIONS & set(argument.words):
        return "any address"
    goes_there = re.search(
        r"\bto (fetch|navigate|scrape|crawl|request|call|visit|download)", argument.description, re.I
    )
    only_reads_it = argument.words == ["url"] and argument.required and tool.verb in READING
    return "any address" if head in ADDRESSES and (requests or has_method or goes_there or only_reads_it) else None


def _connects(tool: Purpose, host: Field) -> bool:
    """A host with a password is logged in to, where a host alone may be a filter."""
    signs_in = any(each.words[-1] in ("password", "dsn") or each.head == "connection" for each in tool.beside(host))
    return signs_in or bool({"connect", "connection"} & set(tool.words))


def _is_broad_search(tool: Purpose, argument: Field) -> bool:
    is_term = argument.head in SEARCH_TERMS and argument.takes_any_text and not argument.is_nested
    searches = not tool.writes or tool.verb in LISTING
    return is_term and searches and not lists_reference_data(tool) and not (has_parent(tool) and is_capped(tool))
