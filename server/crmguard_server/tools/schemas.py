"""JSON schemas in the plain form that every host accepts: no `$ref`, and for inputs no alternatives."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {key: each for key, each in super().model_schema(schema).items() if key not in ("title", "description")}


class _OptionalByAbsence(_Untitled):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def of_input(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_OptionalByAbsence)


def of_output(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Untitled, mode="serialization")
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
            return {key: inline(each) for key, each in (target | node).items() if key != "$ref"}
        return [inline(each) for each in node] if isinstance(node, list) else node

    flat: dict[str, Any] = inline(schema)
    return flat


def page_of(item: dict[str, Any], row_limit: int) -> dict[str, Any]:
    properties = {
        "items": {"type": "array", "items": item, "maxItems": row_limit},
        "total": {"type": "integer", "description": "All the rows that match, on every page."},
        "next_cursor": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Null on the last page."},
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
