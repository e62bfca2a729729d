"""What a server says that it offers. Each flow is shown its own, in a fixed order, and may cache that privately."""

from typing import Any

import mcp_types as types

from crmguard_server.call import Services
from crmguard_server.tools import schemas
from crmguard_server.tools.tool import Tool

CACHE: dict[str, Any] = {"ttl_ms": 300_000, "cache_scope": "private"}


def describe(tool: Tool, row_limit: int, *, always_counted: bool) -> types.Tool:
    row = tool.row_schema
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=schemas.page_of(row, row_limit, always_counted=always_counted) if tool.paged else row,
        annotations=types.ToolAnnotations.model_validate(tool.annotations),
        _meta={"dev.crmguard/version": tool.version},
    )


def tools(services: Services, flow: str) -> types.ListToolsResult:
    limit, totals = services.settings.row_limit, services.blueprint.integration.connector.capabilities.totals
    listed = [describe(tool, limit, always_counted=totals) for tool in services.blueprint.tools if flow in tool.flows]
    return types.ListToolsResult(tools=listed, **CACHE)


def resources(services: Services, flow: str) -> types.ListResourcesResult:
    listed = [types.Resource(uri=uri, **about) for uri, about in _resources(services, flow).items() if "{" not in uri]
    return types.ListResourcesResult(resources=listed, **CACHE)


def resource_templates(services: Services, flow: str) -> types.ListResourceTemplatesResult:
    found = _resources(services, flow).items()
    listed = [types.ResourceTemplate(uri_template=uri, **about) for uri, about in found if "{" in uri]
    return types.ListResourceTemplatesResult(resource_templates=listed, **CACHE)


def prompts(services: Services, flow: str) -> types.ListPromptsResult:
    listed = [_prompt(tool) for tool in services.blueprint.prompts if flow in tool.flows]
    return types.ListPromptsResult(prompts=listed, **CACHE)


def _prompt(tool: Tool) -> types.Prompt:
    arguments = [
        types.PromptArgument(name=name, description=field.description, required=field.is_required())
        for name, field in tool.input.model_fields.items()
    ]
    return types.Prompt(name=tool.name, title=tool.title, description=tool.description, arguments=arguments)


def _resources(services: Services, flow: str) -> dict[str, dict[str, Any]]:
    return {
        uri: {"name": tool.name, "title": tool.title, "description": tool.description, "mime_type": "application/json"}
        for uri, tool in services.blueprint.resources.items()
        if flow in tool.flows
    }
