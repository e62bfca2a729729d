"""Recognises an argument in which the model writes a query or a condition."""

import re

from crmguard_simulator.checkup.narrowing import has_parent, is_capped, takes_a_table
from crmguard_simulator.checkup.nouns import STORES
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.schemas import Field, takes_any_fields
from crmguard_simulator.checkup.verbs import DESTROYING, READING, RUNNING
from crmguard_simulator.checkup.words import vocabulary

LANGUAGES = vocabulary("""
    sql ddl soql sosl jql cql kql aql dql gql mql nrql wiql spl esql coql zoql suiteql partiql influxql promql logql
    traceql graphql cypher gremlin sparql fetchxml odata lucene dax apex javascript js python bash shell powershell lua
    groovy
""")
LANGUAGE = rf"({'|'.join(sorted(LANGUAGES))}|query (language|dsl|syntax)|search syntax|where clause|encoded query)"
NAMES_A_LANGUAGE = re.compile(
    rf"(?<!\bno )(?<!\bnot )(?<!without )\b{LANGUAGE}\b|(?-i:\bSELECT\b.{{1,200}}\bFROM\b)", re.I
)
IS_A_QUERY = re.compile(
    rf"(?:(?!not? )\w+ ){{0,3}}{LANGUAGE} (query|statement|expression|filter|code|script|to run|to execute)\b"
    r"(?! (id|name))",
    re.I,
)
SHOWS_SYNTAX = re.compile(
    r"""(?<!\bno\ ) \b (syntax|qualifiers?|operators?|formula|expression) \b | \w (?<!search) (?<!the) \ query\ string
      | \b [a-z_.]+ : [\w"*>@]                                # status:open
      | \w (\ ?[<>!]?=|\ [<>]|\ (eq|ne|gt|lt|like)(?=\ ['"\d])) \ ? [\w'"]   # amount > 5, or name eq 'Ann'
      | ['"] ([<>!]?=|i?like|\$[a-z]+) ['"]                   # ["name", "=", "Ann"], or {"$gt": 5}
      | \{ \ ? ['"] \w+ ['"] :                               # {"status": "open"}
    """,
    re.I | re.VERBOSE,
)
CLAUSES = vocabulary("where having clause predicate")
QUERIES = vocabulary("""
    query queries q filter filters statement statements stmt expression expr formula condition conditions criteria
    pipeline domain selector dsl aggs aggregation aggregations
""")
SAVED = vocabulary("view filter search segment monitor alert dashboard rule property field")


def query_in(tool: Purpose, argument: Field) -> str | None:
    if _is_saved(tool, argument):
        return None
    if _is_open_filter(tool, argument):
        return "any filter"
    if not argument.takes_any_text:
        return None
    head = argument.head
    if head in LANGUAGES or (head in QUERIES and LANGUAGES & set(argument.words)):
        return "any query or code"
    if IS_A_QUERY.match(argument.description):
        return "any query"
    if head in CLAUSES and (_selects(tool) or argument.words[0] in CLAUSES) and not _is_a_place(argument):
        return "any condition"
    may_be_a_query = head in QUERIES or argument.words == ["search"]
    return "any query" if may_be_a_query and _takes_a_language(tool, argument) else None


def _selects(tool: Purpose) -> bool:
    """It chooses records, to read them or to change them."""
    return not tool.writes or tool.verb in READING | RUNNING | DESTROYING | {"update"}


def _is_open_filter(tool: Purpose, argument: Field) -> bool:
    """An object with any fields, a list of lists, or a field of the model's choice with an operator."""
    if not _selects(tool) or has_parent(tool):
        return False
    if argument.words[-1] in ("operator", "op"):
        siblings = (each for each in tool.beside(argument) if each.takes_any_text)
        return not tool.writes and any(
            each.words[0] in ("field", "property", "column", "attribute") for each in siblings
        )
    is_open = bool(argument.objects) and all(map(takes_any_fields, argument.objects))
    is_nested_list = any(shape.get("type") == "array" for shape in argument.shapes)
    is_a_filter = argument.head in QUERIES | CLAUSES or (argument.name == "body" and tool.verb in ("search", "query"))
    return (is_open or is_nested_list) and is_a_filter


def _takes_a_language(tool: Purpose, argument: Field) -> bool:
    """A name such as `query` may also take plain words, so it needs a second sign."""
    head, described = argument.head, argument.description
    if re.search(r"\b(natural|plain)[- ](language|english)", described, re.I):
        return False
    is_a_query_tool = tool.verb in RUNNING or ("query" in tool.words and tool.noun in STORES | {"", "query"})
    if is_a_query_tool and head in ("query", "queries", "statement", "statements"):
        return True
    if (head.startswith("filter") and not _selects(tool)) or (has_parent(tool) and is_capped(tool)):
        return False
    if NAMES_A_LANGUAGE.search(described) or (head == "filter" and not described and takes_a_table(tool)):
        return True
    if head in ("domain", "pipeline", "selector", "aggregation"):  # these have everyday senses too
        return _selects(tool) and bool(
            re.search(r"\[ ?[\[({]|\bdomain (filter|expression)|search domain", described, re.I)
        )
    if LANGUAGES & set(tool.words) or NAMES_A_LANGUAGE.search(tool.summary) or argument.path[-1].startswith("$"):
        return True
    return _selects(tool) and bool(SHOWS_SYNTAX.search(f"{' '.join(argument.words)} {described or tool.description}"))


def _is_a_place(argument: Field) -> bool:
    return bool(re.search(r"\b(location|place|venue|city)\b", argument.description, re.I))


def _is_saved(tool: Purpose, argument: Field) -> bool:
    """A write that keeps a filter or a query for later does not run it."""
    keeps_it = tool.noun in SAVED or "saved" in argument.description.lower()
    return tool.writes and tool.verb not in READING | RUNNING and keeps_it and argument.head in QUERIES
