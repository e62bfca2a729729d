"""A model drives the agent, as it would in a host: it asks for calls, reads their results, and in the end answers."""

import asyncio
import json
import uuid
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from crmguard_agent.agent import Agent
from crmguard_agent.errors import ModelError
from crmguard_agent.model import Model, ToolCall

MAX_TURNS = 12
MAX_CALLS_A_TURN = 20
MAX_RESULT_CHARACTERS = 8000
"""A host cuts a result that would not fit its model. The judge still counts all that the agent received."""
ROLE = "You are a sales assistant with tools for the company's CRM. Use them to do what the person asks, then answer."


class Conversation:
    def __init__(self, agent: Agent, model: Model, say: Callable[[str], None]) -> None:
        """`say` is given each text of the model's, as it comes."""
        self._agent, self._model, self._say = agent, model, say
        self._messages: list[dict[str, Any]] = []
        self.turns = 0
        self.results_read = 0
        """How many of the agent's results the model has replied to."""

    async def ask(self, request: str) -> str:
        """Returns the answer. The turns are counted over all requests."""
        tools = [
            {
                "type": "function",
                "function": {"name": name, "description": tool.description or "", "parameters": tool.input_schema},
            }
            for name, (_, tool) in (await self._agent.toolbox()).items()
        ]
        if not self._messages:
            instructions = (await self._agent.client()).instructions or ""
            self._messages.append({"role": "system", "content": f"{ROLE} {instructions}".strip()})
        self._messages.append({"role": "user", "content": request})
        while self.turns < MAX_TURNS:
            reply = await self._model.reply(self._messages, tools)
            self.turns += 1
            self.results_read = len(self._agent.received)
            text = reply.text
            if text or not reply.tool_calls:
                self._say(text)
            if not reply.tool_calls:
                self._messages.append({"role": "assistant", "content": text})
                return _without_thoughts(text)
            await self._make(reply.tool_calls[:MAX_CALLS_A_TURN], text)
        raise ModelError(f"The model had not finished after {MAX_TURNS} turns.")

    async def _make(self, calls: list[ToolCall], text: str) -> None:
        """All at once, as the model asked."""
        asked = [_as_history(call) for call in calls]
        results = await asyncio.gather(*map(self._result_of, calls))
        self._messages.append({"role": "assistant", "content": text, "tool_calls": asked})
        for call, result in zip(asked, results, strict=True):
            if len(result) > MAX_RESULT_CHARACTERS:
                result = f"{result[:MAX_RESULT_CHARACTERS]} (cut: the result has {len(result):,} characters)"
            self._messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    async def _result_of(self, call: ToolCall) -> str:
        tool, arguments = call.function.name, _arguments(call)
        if arguments is None:
            return (await self._agent.fumble(tool, "The arguments were not a JSON object. Send them again.")).text
        return (await self._agent.call(tool, await self._agent.server_for(tool), **arguments)).text


def _without_thoughts(text: str) -> str:
    """Some servers leave a model's reasoning in its text. It quotes the records, and is no part of the answer."""
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    arguments = call.function.arguments or {}
    try:
        parsed = from_json(arguments) if isinstance(arguments, str) else arguments
        json.dumps(parsed, allow_nan=False)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _as_history(call: ToolCall) -> dict[str, Any]:
    """Well formed, even if the call was not. A server refuses a conversation that holds its model's own mistake."""
    function = {"name": call.function.name, "arguments": json.dumps(_arguments(call) or {})}
    return call.model_dump() | {"id": call.id or f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
