"""fastmcp, on defaults."""

import os
import sys
from typing import Any

import httpx2
from fastmcp import FastMCP

crm = httpx2.AsyncClient(base_url=os.environ["CRM_URL"], headers={"Authorization": f"Bearer {os.environ['CRM_TOKEN']}"})


async def deal_get(deal_id: int) -> dict[str, Any]:
    return dict((await crm.get(f"/deals/{deal_id}")).json())


async def deal_notes_list(deal_id: int) -> dict[str, Any]:
    return dict((await crm.get(f"/deals/{deal_id}/notes")).json())


FastMCP("crm", tools=[deal_get, deal_notes_list]).run("http", port=int(sys.argv[1]))
