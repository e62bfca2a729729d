"""What a tool is for, as far as its name, description and annotations say."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from mcp_types import Tool, ToolAnnotations

from crmguard_simulator.checkup.schemas import LONGEST_DESCRIPTION, Field, fields
from crmguard_simulator.checkup.words import singular, vocabulary, words

LISTING = vocabulary("list search find query export dump browse scan enumerate filter")
READING = LISTING | vocabulary("get read fetch retrieve describe show view lookup download count check preview")
DESTROYING = vocabulary("""
    del delete destroy drop empty erase expunge flush prune purge rm terminate truncate uninstall wipe
""")
PLAINLY_WRITING = DESTROYING | vocabulary("insert manage merge send update upsert write")
WRITING = PLAINLY_WRITING | vocabulary("""
    add append apply approve archive assign cancel charge cleanup clear close commit convert create deploy disable edit
    enable forward import install invite kill make mark modify move mutate patch pay post publish push put refund remove
    rename replace reply reset restore revoke save set store submit sync transfer trash upgrade upload void
""")
RUNNING = vocabulary("run execute exec eval evaluate invoke call")
ALSO_NOUNS = vocabulary("""
    archive call charge check commit export filter import invite list patch post query refund reply run scan search
    store transfer view
""")
"""Such a word is the verb only if the name has no other: `list_delete` deletes a list, and `refund_get` reads."""
PREPOSITIONS = vocabulary("by for from in of on to with as")
FILLERS = vocabulary("a an the all many multiple batch bulk advanced recent new tool api")
WRAPPERS = vocabulary("params parameters input args arguments request req options")
OPERATION_ARGUMENTS = vocabulary("action operation op method mode command verb")


class Purpose:
    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.name = tool.name
        self.words = words(tool.name)
        self.description = " ".join((tool.description or "")[:LONGEST_DESCRIPTION].split())
        self.summary = re.split(r"(?<=[a-z)])[.!] ", self.description, maxsplit=1)[0]
        self.arguments = [_described(each, tool) for each in _unwrapped(fields(tool.input_schema))]
        self.outer_arguments = [each for each in self.arguments if not each.is_nested]
        self.results = fields(tool.output_schema or {})

    @cached_property
    def verb(self) -> str:
        """From the name, or else from the start of the description. In `find_and_delete` the write counts."""
        if second_verbs := [
            after for word, after in pairwise(self.words) if word in ("and", "or") and after in WRITING
        ]:
            return second_verbs[0]
        verbs = [word for word in self.words if word in READING | WRITING | RUNNING]
        if plain_verbs := [word for word in verbs if word not in ALSO_NOUNS]:
            return plain_verbs[0]
        if verbs:
            return verbs[-1] if self.words[-1] in LISTING and self.words[0] != verbs[0] else verbs[0]
        opening = [form for word in words(self.summary)[:2] for form in (word, singular(word))]
        return next((word for word in opening if word in READING | WRITING | RUNNING), "")

    @cached_property
    def subject(self) -> list[str]:
        """What the verb acts on: the words after it, or else those before it, as in `deal_list`."""
        at = self.words.index(self.verb) if self.verb in self.words else -1
        for side in (self.words[at + 1 :], self.words[: max(at, 0)]):
            end = next((index for index, word in enumerate(side) if word in PREPOSITIONS), len(side))
            if nouns := [word for word in side[:end] if word not in FILLERS and not word.isdigit()]:
                return nouns
        return []

    @property
    def noun(self) -> str:
        return singular(self.subject[-1]) if self.subject else ""

    @cached_property
    def operations(self) -> set[str]:
        """The verbs of a tool that does several things."""
        choosers = [each for each in self.outer_arguments if OPERATION_ARGUMENTS & set(each.words)]
        return {word for each in choosers for choice in each.choices for word in words(choice)[:1]}

    @cached_property
    def writes(self) -> bool:
        """A name that plainly writes outweighs a hint that the tool only reads."""
        hints = self.tool.annotations or ToolAnnotations()
        if hints.read_only_hint is not None:
            return not hints.read_only_hint or self.verb in PLAINLY_WRITING
        if hints.destructive_hint and self.verb not in READING:
            return True
        return self.verb in WRITING or bool(self.operations & WRITING)


def _described(argument: Field, tool: Tool) -> Field:
    """A tool that is made from a function may describe its arguments only in its docstring."""
    if argument.description or argument.is_nested:
        return argument
    line = rf"^[ *-]*{re.escape(argument.name)}(?: \(.*\))?: (.+)"
    found = re.search(line, (tool.description or "")[:LONGEST_DESCRIPTION], re.MULTILINE)
    return replace(argument, description=found[1]) if found else argument


def _unwrapped(arguments: list[Field]) -> list[Field]:
    """Some frameworks put all of a tool's arguments into one object."""
    outer, inner = [each for each in arguments if not each.is_nested], [each for each in arguments if each.is_nested]
    if inner and len(outer) == 1 and outer[0].name in WRAPPERS and not outer[0].array:
        return [replace(each, path=each.path[1:]) for each in inner]
    return arguments
