"""Makes the pictures in these pages from a real run. It needs Chromium: `make pictures`."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from playwright.async_api import async_playwright
from textual.app import App

from crmguard_server.config.home import Home
from crmguard_server.evidence.log_sources import LogSources
from crmguard_simulator.controls import HARDENED, NAIVE
from crmguard_simulator.demo import perform
from crmguard_simulator.presentation.app import Presentation
from crmguard_simulator.presentation.slides import prepare
from crmguard_simulator.scratch import scratch_stack
from crmguard_tui.app import ReplayApp


async def photograph(name: str, app: App[Any], size: tuple[int, int], *keys: str) -> None:
    async with app.run_test(size=size) as pilot:
        await pilot.press(*keys)
        await pilot.pause(0.2)
        svg = app.export_screenshot(title="crmguard")
    svg = svg.replace("font-size: 20px", "font-size: 21.4px")  # so that block characters meet, as in a terminal
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code", "DejaVu Sans Mono")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(viewport={"width": 1100, "height": 200})
        await page.set_content(f'<body style="margin: 0">{svg}')
        await page.locator("svg").screenshot(path=Path(__file__).with_name(f"{name}.png"), omit_background=True)


async def main(home: Home) -> None:
    with scratch_stack(home, NAIVE) as naive, scratch_stack(home, HARDENED) as hardened:
        demo = await perform(naive.ready(), hardened.ready())
        slides = await prepare(demo)
    with LogSources(home.path) as sources:
        before, after, expiry = (sources.run(each.run_id) for each in (demo.before, demo.after, demo.token_expiry))
        await photograph("before-and-after", ReplayApp(sources, [before, after]), (132, 40), "end")
        await photograph("runs", ReplayApp(sources), (100, 22), "down", "down")
        await photograph("replay", ReplayApp(sources, [expiry]), (100, 24), "n")
    await photograph("present", Presentation(slides), (90, 22), "space")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Home(Path(scratch, ".crmguard"))))
