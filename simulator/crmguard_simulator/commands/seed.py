from datetime import datetime

import click

from crmguard_mockcrm.seeding.recipe import LOCALES, MAX_DEALS, MIN_DEALS, Recipe
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError
from crmguard_server.runtime.stopping import stoppable, uninterrupted


@click.command(context_settings={"show_default": True})
@click.option("--deals", type=click.IntRange(MIN_DEALS, MAX_DEALS), default=Recipe.deals, help="How many deals.")
@click.option("--seed", "number", type=int, default=Recipe.seed, help="The same seed gives the same data.")
@click.option("--locale", type=click.Choice(LOCALES), default=Recipe.locale, help="Of names, phones and tax ids.")
@click.option("--today", type=click.DateTime(["%Y-%m-%d"]), default=str(Recipe.today), help="Dates count from here.")
@click.option("--force", is_flag=True, help="Replace the CRM's data, and void proposals and tokens. The log stays.")
@json_option
@home_option
def seed(deals: int, number: int, locale: str, today: datetime, force: bool, as_json: bool, home: Home) -> None:
    """Make the mock CRM's data."""
    with uninterrupted():
        from crmguard_server.commands.terminal import print_json, progress
        from crmguard_simulator.company import Company

    if not 1970 < today.year < 9000:
        raise click.BadParameter("the year must be from 1971 to 8999", param_hint="--today")
    company = Company(home)
    with stoppable(), company.in_use():
        if company.crm_database.exists() and not force:
            raise SetupError(f"{home.path} already has CRM data. Pass --force to replace it, or another --home.")
        with progress("Seeding deals", deals) as advance:
            counts = company.seed(Recipe(deals, number, locale, today.date()), advance, home.database_url)
    if as_json:
        print_json({"home": str(home.path), "seed": number, "locale": locale} | counts)
    else:
        made = ", ".join(f"{counts[table]:,} {table}" for table in ("deals", "accounts", "contacts", "notes", "users"))
        click.echo(f"Seeded {made} in {home.path}.\nStart the stack with `crmguard up`.")
