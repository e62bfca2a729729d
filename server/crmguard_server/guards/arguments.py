"""Prevents a missing, empty or misspelt argument from being read as "everything"."""

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal

MAX_ARGUMENTS = 50
WORDS_FOR_NOTHING = ("null", "None", "undefined")


async def validate_arguments(call: Call) -> None:
    sent, accepted = call.request.raw_arguments, call.tool.input.model_fields
    assert isinstance(sent, dict)
    if call.request.person_declined:  # told that the reason is missing, a model would make one up
        message = "The person declined to give a reason, so nothing was proposed. Stop, and do not supply one yourself."
        raise Refusal("declined", message)
    if len(sent) > MAX_ARGUMENTS:
        raise _invalid(call, ["there are too many arguments"])
    given = {name: value for name, value in sent.items() if not _is_absent(accepted.get(name), value)}
    try:
        call.arguments = call.tool.input.model_validate(given)
    except ValidationError as error:
        problems = error.errors()
        lacks_only_a_reason = [(each["type"], each["loc"]) for each in problems] == [("missing", ("reason",))]
        if lacks_only_a_reason and call.request.can_ask:
            raise Refusal("input_required", "The person is asked for a reason.") from None
        raise _invalid(call, [_explain(problem) for problem in problems[:5]]) from None


def _invalid(call: Call, problems: list[str]) -> Refusal:
    accepted = ", ".join(call.tool.input.model_fields)
    message = f"{'; '.join(problems)}. {call.tool.name} takes: {accepted}. Correct the call and try again."
    return Refusal("invalid_arguments", message)


def _is_absent(field: FieldInfo | None, value: object) -> bool:
    """When a host has no value for an argument, it may send null, "" or its language's word for nothing."""
    if field is None:
        return False
    if isinstance(value, str):
        return not value.strip() or (value.strip() in WORDS_FOR_NOTHING and not field.is_required())
    return value is None


def _explain(problem: ErrorDetails) -> str:
    """Never quotes a value, since it may be personal."""
    name = str(problem["loc"][0]) if problem["loc"] else "the arguments"
    if problem["type"] == "extra_forbidden":
        plain = name.replace("_", "").isalpha() and name.isascii() and len(name) <= 40
        return f"{name if plain else 'one name'} is not an argument"
    if problem["type"] == "missing":
        return f"{name} is required, and cannot be empty"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"
