from collections.abc import Sequence

import click

from crmguard_server.commands.audit_options import warn_of_gaps
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError


@click.command()
@click.argument("call")
@click.option("--tool", "tools", metavar="MODULE:NAME", multiple=True, help="A tool that `serve --tool` added.")
@json_option
@home_option
def reconstruct(call: str, tools: Sequence[str], as_json: bool, home: Home) -> None:
    """Rebuild a call's reply from the CRM's history, and prove it against the logged digest."""
    import asyncio
    import json

    from crmguard_server.commands.rebuilding import rebuild
    from crmguard_server.commands.terminal import print_json
    from crmguard_server.evidence.erased import erased_at, erasures_after, records_in
    from crmguard_server.evidence.log_sources import LogSources
    from crmguard_server.evidence.replacements import explaining_replacement
    from crmguard_server.masking.plain_text import plain

    with LogSources.chosen(None, home) as sources:
        warn_of_gaps(sources)
        log, entry = sources.call(call)
        if at := erased_at(erasures_after(log, entry.seq), records_in(entry)):
            raise SetupError(f"This reply cannot be rebuilt: it held a person's values, which were erased at {at!a}.")
        with explaining_replacement(log, entry):
            items = asyncio.run(rebuild(entry, Home(log.path.parent), home, tools))
    if as_json:
        print_json({"tool_call_id": entry.tool_call_id, "tool": entry.tool, "matches": True, "records": items})
    else:
        click.echo(plain(json.dumps(items, indent=2, ensure_ascii=False), lines=True))
        click.secho(f"✓ This is what {plain(entry.tool)} returned: it matches the logged digest.", fg="green")
