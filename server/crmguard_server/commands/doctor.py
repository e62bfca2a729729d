import os
import sys
import threading
from collections.abc import Sequence

import click
from rich.text import Text

from crmguard_server.commands.doctor_findings import Finding
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.commands.terminal import out, print_json
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.identity import SERVICES
from crmguard_server.runtime.stopping import uninterrupted

TOKEN_SECONDS = 10
MAX_INPUT_BYTES = 64 * 1024
STYLES = {"ok": "green", "note": "yellow", "fault": "bold red"}


# Extra arguments are taken and refused here, because click would quote them, and one may be a token.
@click.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@click.option("--token", "with_token", is_flag=True, help="Judge an access token, which is read from standard input.")
@click.option(
    "--service", "services", type=click.Choice(SERVICES), multiple=True, help="Check only this service; repeatable."
)
@json_option
@home_option
def doctor(with_token: bool, services: Sequence[str], as_json: bool, home: Home) -> None:
    """Check a deployment, and name each fault with its fix.

    It checks the settings, the secrets, the store, the issuer and the connector, and changes none of them. With
    --token it also says why each service would refuse that token. It exits with 1 if it finds a fault.
    """
    if click.get_current_context().args:
        raise click.UsageError("doctor got an unknown argument. A token goes on standard input, with --token")
    token = _read_token() if with_token else None
    with uninterrupted():
        import anyio

        from crmguard_server.commands.doctor_checks import examine

    findings = anyio.run(examine, home, [each for each in SERVICES if each in services or not services], token)
    faults = sum(finding.status == "fault" for finding in findings)
    if as_json:
        print_json({"ok": not faults, "findings": [finding._asdict() for finding in findings]})
    else:
        _show(findings, faults)
    if faults:
        sys.exit(1)


def _read_token() -> str:
    """Only on request, since a pipe that nobody writes to looks just like one whose writer is slow."""
    if sys.stdin is not None and sys.stdin.isatty():
        given = str(click.prompt("Paste the token, which will not be shown", hide_input=True, err=True))
    else:
        given = _first_line()
    words = given.removeprefix("\ufeff").split()  # the last word, so that a whole Authorization header works too
    if not words:
        raise SetupError(f"No token came on standard input within {TOKEN_SECONDS} seconds. Pipe one in.")
    return words[-1].strip("\"'")


def _first_line() -> str:
    received = bytearray()

    def read() -> None:
        # Not through `sys.stdin`, whose lock a waiting thread would still hold when Python shuts down.
        while b"\n" not in received.lstrip() and len(received) < MAX_INPUT_BYTES and (chunk := os.read(0, 4096)):
            received.extend(chunk)

    if sys.stdin is not None:
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(TOKEN_SECONDS)
    return received.lstrip().partition(b"\n")[0].decode(errors="replace")


def _show(findings: list[Finding], faults: int) -> None:
    for status, subject, message, fix in findings:
        out.print(Text.assemble((f"{status:<6}", STYLES[status]), (f"{subject}: ", "bold"), message), soft_wrap=True)
        if fix:
            out.print(Text(f"      {fix}"), soft_wrap=True)
    out.print({0: "No fault was found.", 1: "1 fault was found."}.get(faults, f"{faults} faults were found."))
