"""What a tool is for, as far as its name, description and annotations say."""

import re
from dataclasses import replace
from functools import cached_property

from mcp_types import Tool, ToolAnnotations

from crmguard_simulator.checkup.schemas import LONGEST_DESCRIPTION, Field, fields
from crmguard_simulator.checkup.verbs import PLAINLY_WRITING, READING, WRITING, main_verb, name_words, verbs_in
from crmguard_simulator.checkup.words import singular, vocabulary

QUALIFIERS = vocabulary("by for from in of on to with as using via grouped sorted filtered")
FILLERS = vocabulary("a an the all many multiple batch bulk advanced recent new tool v paginated")
VIEWS = vocabulary("list page detail details info metadata content data")
"""`get_emails_metadata` is about emails."""
WRAPPERS = vocabulary("params parameters input args arguments request req options body")
CHOOSER = re.compile(r"(\w+_)?(action|operation|op|method|mode|command|verb)(_type|_name)?")
END_OF_SUMMARY = re.compile(r"(?<=[a-z)])[.!]\s|\n *\n")


class Purpose:
    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.name = tool.name
        self.words = name_words(tool.name)
        self.hints = tool.annotations or ToolAnnotations()
        text = (tool.description or tool.title or "")[:LONGEST_DESCRIPTION]
        self.description = " ".join(text.split())
        self.summary = " ".join(END_OF_SUMMARY.split(text.strip(), maxsplit=1)[0].split())
        self.arguments = [_described(each, text) for each in _unwrapped(fields(tool.input_schema))]
        self.outer_arguments = [each for each in self.arguments if not each.is_nested]
        self._by_parent: dict[tuple[str, ...], list[Field]] = {}
        for each in self.arguments:
            self._by_parent.setdefault(each.path[:-1], []).append(each)
        self.results = fields(tool.output_schema or {})
        self.verb = main_verb(self.words, self.summary)

    def beside(self, argument: Field) -> list[Field]:
        """The arguments of the same object, itself among them."""
        return self._by_parent[argument.path[:-1]]

    @cached_property
    def subject(self) -> list[str]:
        """What the verb acts on: the words after it, or else those before it, as in `deal_list`."""
        at = self.words.index(self.verb) if self.verb in self.words else -1
        for side in (self.words[at + 1 :], self.words[: max(at, 0)]):
            end = next((index for index, word in enumerate(side) if word in QUALIFIERS), len(side))
            if nouns := [word for word in side[:end] if word not in FILLERS and not word.isdigit()]:
                is_a_view = len(nouns) > 1 and nouns[-1] in VIEWS and singular(nouns[-2]) != nouns[-2]
                return nouns[:-1] if is_a_view else nouns
        return []

    @property
    def noun(self) -> str:
        return singular(self.subject[-1]) if self.subject else ""

    @cached_property
    def operations(self) -> set[str]:
        """The verbs of a tool that does several things. If no choices are declared, a description names them."""
        is_named = self.verb in self.words
        if is_named and self.verb in READING | {"create", "add"}:  # then an `action` is a filter, or it is stored
            return set()
        choosers = [each for each in self.outer_arguments if CHOOSER.fullmatch("_".join(each.words))]
        if choices := [choice for each in choosers for choice in each.choices]:
            return verbs_in(" ".join(choices))
        if self.verb == "manage" or (choosers and not is_named):
            return verbs_in(" ".join([self.summary, *(each.description or self.description for each in choosers)]))
        return set()

    @cached_property
    def only_reads(self) -> bool:
        """It says so. A name that plainly writes outweighs that hint."""
        return bool(self.hints.read_only_hint) and self.verb not in PLAINLY_WRITING

    @cached_property
    def writes(self) -> bool:
        if self.only_reads:
            return False
        hinted = self.hints.read_only_hint is False or (self.hints.destructive_hint and self.verb not in READING)
        return bool(hinted) or self.verb in WRITING or bool(self.operations & WRITING)


def _described(argument: Field, docstring: str) -> Field:
    """A tool that is made from a function may describe its arguments only in its docstring."""
    if argument.description or argument.is_nested:
        return argument
    name = rf"(?:[-*] |:param )?[`*]*{re.escape(argument.name)}[`*]*(?: \(.*\))?"
    found = re.search(rf"^( *){name}(?::| -) (.+(?:\n\1 +.+)*)", docstring, re.MULTILINE)
    return replace(argument, description=" ".join(found[2].split())) if found else argument


def _unwrapped(arguments: list[Field]) -> list[Field]:
    """Some frameworks put a tool's arguments into one object, or into one for each part of an HTTP request."""
    parents = {each.path[0] for each in arguments if each.is_nested}
    outer = (each for each in arguments if not each.is_nested and not each.array)
    wrappers = parents & {each.name for each in outer if each.words[-1] in WRAPPERS}
    kept = (each for each in arguments if each.name not in wrappers)
    return [replace(each, path=each.path[1:]) if each.path[0] in wrappers else each for each in kept]
