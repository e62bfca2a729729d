"""What a server says that it offers. Each flow is shown its own, in a fixed order, and may cache that privately."""

from typing import Any

import mcp_types as types

from crmguard_server.call import Call
from crmguard_server.guards.allowed_tools import offered
from crmguard_server.tools.primitives import PROMPTS, RESOURCES
from crmguard_server.tools.tool import Tool

CACHE: dict[str, Any] = {"ttl_ms": 300_000, "cache_scope": "private"}


def describe(tool: Tool, row_limit: int) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema(row_limit),
        annotations=types.ToolAnnotations.model_validate(tool.annotations),
        _meta={"dev.crmguard/version": tool.version},
    )


def tools(call: Call) -> types.ListToolsResult:
    listed = [describe(tool, call.settings.row_limit) for name in call.services.tools if (tool := offered(call, name))]
    return types.ListToolsResult(tools=listed, **CACHE)


def resources(call: Call) -> types.ListResourcesResult:
    listed = [types.Resource(uri=uri, **about) for uri, about in _resources(call).items() if "{" not in uri]
    return types.ListResourcesResult(resources=listed, **CACHE)


def resource_templates(call: Call) -> types.ListResourceTemplatesResult:
    listed = [
        types.ResourceTemplate(uri_template=uri, **about) for uri, about in _resources(call).items() if "{" in uri
    ]
    return types.ListResourceTemplatesResult(resource_templates=listed, **CACHE)


def prompts(call: Call) -> types.ListPromptsResult:
    listed = []
    for tool in filter(None, (offered(call, name) for name in PROMPTS)):
        arguments = [
            types.PromptArgument(name=name, description=field.description, required=field.is_required())
            for name, field in tool.input.model_fields.items()
        ]
        listed.append(types.Prompt(name=tool.name, title=tool.title, description=tool.description, arguments=arguments))
    return types.ListPromptsResult(prompts=listed, **CACHE)


def _resources(call: Call) -> dict[str, dict[str, Any]]:
    return {
        uri: {"name": tool.name, "title": tool.title, "description": tool.description, "mime_type": "application/json"}
        for uri, name in RESOURCES
        if (tool := offered(call, name))
    }
