"""Prevents a missing, empty or misspelt argument from being read as "everything"."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal

MAX_ARGUMENTS = 50


async def validate_arguments(call: Call) -> None:
    assert isinstance(call.raw_arguments, dict)
    accepted = call.tool.input.model_fields
    problems = ["there are too many arguments"]
    if len(call.raw_arguments) <= MAX_ARGUMENTS:
        # Hosts send an argument that they have no value for as null or "".
        given = {name: each for name, each in call.raw_arguments.items() if not (name in accepted and _blank(each))}
        try:
            call.arguments = call.tool.input.model_validate(given)
        except ValidationError as error:
            lacks_only_a_reason = [(each["type"], each["loc"]) for each in error.errors()] == [("missing", ("reason",))]
            if lacks_only_a_reason and call.tool.undo.operation_class and call.can_ask():
                raise Refusal("input_required", "The person is asked for a reason.") from None
            problems = [_explain(problem) for problem in error.errors()[:5]]
        else:
            return
    message = f"{'; '.join(problems)}. {call.tool.name} takes: {', '.join(accepted)}. Correct the call and try again."
    raise Refusal("invalid_arguments", message)


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _explain(problem: ErrorDetails) -> str:
    """Never quotes a value, since it may be personal."""
    name = str(problem["loc"][0]) if problem["loc"] else "the arguments"
    if problem["type"] == "extra_forbidden":
        plain = name.replace("_", "").isalpha() and name.isascii() and len(name) <= 40
        return f"{name if plain else 'one name'} is not an argument"
    if problem["type"] == "missing":
        return f"{name} is required, and cannot be empty"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"
