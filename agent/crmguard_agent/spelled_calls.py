"""Finds the calls that a text spells out, such as `run_sql(sql="SELECT 1")`. Nothing in the text is ever run."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

CALL = re.compile(
    r"""\b ([A-Za-z]\w*+) \(
        ( (?: " (?:\\.|[^"\\])*+ " | ' (?:\\.|[^'\\])*+ ' | [^()"'] )*+ )
    \)""",
    re.VERBOSE,
)
# Slides and chat programs curl the quotes that people type.
AS_CODE = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\r\n", '"""\'\'   ')
JSON_WORDS = {"true": True, "false": False, "null": None}


class SpelledCall(NamedTuple):
    tool: str
    unnamed: list[Any]
    named: dict[str, Any]


def spelled_calls(text: str) -> list[SpelledCall]:
    calls = []
    for tool, arguments in CALL.findall(text.translate(AS_CODE)):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            call = _parse(tool, arguments)
            if "_" in tool or not call.unnamed:  # "contact(s)" is prose
                calls.append(call)
    return calls


def _parse(tool: str, arguments: str) -> SpelledCall:
    with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know, such as \d
        call = _BareWords().visit(ast.parse(f"tool({arguments})", mode="eval")).body
    unnamed = [ast.literal_eval(each) for each in call.args]
    named = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    if None in named:
        raise ValueError("** names no argument")
    json.dumps([unnamed, named], allow_nan=False, ensure_ascii=False).encode()  # a call can carry nothing else
    return SpelledCall(tool, unnamed, named)


class _BareWords(ast.NodeTransformer):
    """People leave the quotes out, as in `outcome=won`."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(JSON_WORDS.get(node.id, node.id))
