"""What a team gets by generating an MCP server from the CRM's OpenAPI description."""

import os
import sys

import httpx2
from fastmcp import FastMCP

crm = httpx2.AsyncClient(
    base_url=sys.argv[1], headers={"Authorization": f"Bearer {os.environ['CRM_TOKEN']}"}, trust_env=False
)
description = httpx2.get(f"{sys.argv[1]}/openapi.json", trust_env=False).json()
FastMCP.from_openapi(description, crm).run(show_banner=False)
