"""`crmguard load --web` adds this to a profile. It puts each test's verdict at the top of Locust's page."""

import json
import os
import time
from pathlib import Path
from typing import Any

import gevent
from flask import Response, request, send_from_directory
from locust import events
from locust.env import Environment
from locust.web import WebUI

from crmguard_benchmarks.load.recorder import print_line, reported

BANNER = Path(__file__).with_name("banner.html").read_text(encoding="utf-8")


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--verdicts", include_in_web_ui=False, help="The folder in which the launcher leaves them.")


@events.init.add_listener  # type: ignore[untyped-decorator]
def show_verdicts(environment: Environment, web_ui: WebUI | None, **_: object) -> None:
    if not web_ui:
        return
    app, options = web_ui.app, environment.parsed_options
    assert app
    assert options
    folder, base = Path(options.verdicts), options.web_base_path
    started_at = 0.0

    def latest() -> Path:
        return folder / f"{len(reported)}.json"

    def being_judged() -> bool:
        return bool(reported) and not latest().exists()

    @app.get(f"{base}/verdict")
    @web_ui.auth_required_if_enabled  # type: ignore[untyped-decorator]
    def verdict() -> Any:
        if being_judged():
            return {"text": "Comparing the test with the audit log…"}
        if reported and reported[-1] > started_at:
            return json.loads(latest().read_bytes()) | {"page": f"verdict/{len(reported)}"}
        return {"text": "crmguard checks every reply, and gives its verdict here when the test stops."}

    @app.get(f"{base}/verdict/<int:number>")
    @web_ui.auth_required_if_enabled  # type: ignore[untyped-decorator]
    def report(number: int) -> Response:
        return send_from_directory(folder, f"{number}.html")

    @app.after_request
    def add_banner(response: Response) -> Response:
        if response.mimetype == "text/html" and request.endpoint == "locust.index":
            response.set_data(response.get_data(as_text=True).replace("<body>", f"<body>{BANNER}", 1))
        return response

    @events.test_start.add_listener  # type: ignore[untyped-decorator]
    def await_the_last_verdict(**_: object) -> None:
        """Until then, this test's entries in the log could not be told from the last one's."""
        nonlocal started_at
        while being_judged():
            gevent.sleep(0.05)
        started_at = time.time()

    @events.quitting.add_listener  # type: ignore[untyped-decorator]
    def say_why_there_is_no_page(**_: object) -> None:
        if web_ui.greenlet is not None and isinstance(error := web_ui.greenlet.exception, OSError):
            cause = os.strerror(error.errno or 0).lower()
            print_line(
                problem=f"Locust's page cannot listen on port {web_ui.port} of {web_ui.host}: {cause}."
                " Choose another by ending the command with -- --web-port PORT."
            )

    def say_where_the_page_is() -> None:
        while not (web_ui.server and web_ui.server.started):
            gevent.sleep(0.05)
        print_line(page=f"{'https' if web_ui.tls_cert else 'http'}://{web_ui.host}:{web_ui.server.server_port}{base}/")

    gevent.spawn(say_where_the_page_is)
