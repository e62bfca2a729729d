import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home


@click.command()
@click.argument("who", nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@home_option
def erase(who: tuple[str, ...], yes: bool, home: Home) -> None:
    """Erase one person from stored proposals and changes, and from the mock CRM and its history.

    WHO is their id, email or whole name. The audit log holds no values, and stays intact.
    """
    from crmguard_server.commands.erasure import plan
    from crmguard_server.masking.plain_text import plain

    erasures = plan(home, " ".join(who))
    own, copies = [each for each in erasures if each.home == home], [each for each in erasures if each.home != home]
    for erasure in own or copies[-1:]:
        click.echo("\n".join(map(plain, erasure.describe())))
    if copies:
        names = " or ".join(dict.fromkeys(each.person.name for each in copies))
        click.echo(plain(f"{names} is in the data of {len(copies):,} past scenario{'s' * (len(copies) > 1)}."))
    if not yes:
        click.confirm("Erase them? This cannot be undone.", abort=True)
    in_the_crm = [erasure.carry_out() for erasure in erasures]
    if all(in_the_crm):
        click.echo("Erased, in the mock CRM and its history too.")
    else:
        click.echo("Erased from what crmguard stores. Now erase the person in your CRM too.")
