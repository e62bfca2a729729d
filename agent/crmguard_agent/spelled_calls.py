"""Finds the calls that a text spells out, such as `run_sql(sql="SELECT 1")`. Nothing in the text is ever run."""

import ast
import json
import re
import warnings
from typing import Any, NamedTuple

CALL = re.compile(
    r"""\b ([A-Za-z]\w*+) \(
        ( (?: " (?:\\.|[^"\\])*+ " | ' (?:\\.|[^'\\])*+ ' | [^()"'] )*+ )
    \)""",
    re.VERBOSE | re.ASCII,  # Chinese and Japanese put no space before a tool's name
)
LOOKS_LIKE_A_CALL = re.compile(r"\b([A-Za-z][A-Za-z0-9]*+_\w++) ?\(", re.ASCII)
# Slides, chat programs and other languages' keyboards change the marks that people type.
AS_CODE = str.maketrans(
    dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u00a0\r\n", " ")
    | {"\uff08": "(", "\uff09": ")", "\uff0c": ","}
)
JSON_WORDS = {"true": True, "false": False, "null": None}


class SpelledCall(NamedTuple):
    tool: str
    unnamed: list[Any]
    named: dict[str, Any]


def spelled_calls(text: str) -> list[SpelledCall]:
    return [call for match in CALL.finditer(text.translate(AS_CODE)) if (call := _read(match))]


def misspelled_calls(text: str) -> list[str]:
    """The tools that the text seems to call, but in a way that cannot be read."""
    rest = CALL.sub(lambda match: " " if _read(match) else match[0], text.translate(AS_CODE))
    return list(dict.fromkeys(LOOKS_LIKE_A_CALL.findall(rest)))


def _read(match: re.Match[str]) -> SpelledCall | None:
    try:
        call = _parse(match[1], match[2])
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return call if "_" in call.tool or not call.unnamed else None  # "contact(s)" is prose


def _parse(tool: str, arguments: str) -> SpelledCall:
    with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know, such as \d
        call = _BareWords().visit(ast.parse(f"tool({arguments})", mode="eval")).body
    unnamed = [ast.literal_eval(each) for each in call.args]
    named = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    if None in named:
        raise ValueError("** names no argument")
    json.dumps([unnamed, named], allow_nan=False, ensure_ascii=False).encode()  # a call can carry nothing else
    if len(unnamed) == 1 and isinstance(unnamed[0], dict):  # all of the arguments as one JSON object
        return SpelledCall(tool, [], {str(name): value for name, value in unnamed[0].items()} | named)
    return SpelledCall(tool, unnamed, named)


class _BareWords(ast.NodeTransformer):
    """People leave the quotes out, as in `outcome=won`."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(JSON_WORDS.get(node.id, node.id))
