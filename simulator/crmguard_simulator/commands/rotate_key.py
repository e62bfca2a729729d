import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home


@click.command("rotate-key")
@click.option("--withdraw", is_flag=True, help="For a leaked key: end every earlier key, and the tokens it signed.")
@json_option
@home_option
def rotate_key(withdraw: bool, as_json: bool, home: Home) -> None:
    """Make the mock's issuer sign with a new key. A running stack follows without a restart."""
    from crmguard_server.auth.signing_keys import KEY_SECONDS
    from crmguard_server.commands.terminal import print_json
    from crmguard_simulator.company import Company

    key_id = Company(home).rotate_key(withdraw=withdraw)
    if as_json:
        print_json({"home": str(home.path), "key_id": key_id, "withdrawn": withdraw})
        return
    click.echo(f"The issuer now signs with the key {key_id}.")
    if withdraw:
        click.echo(f"Earlier keys stop working everywhere within {KEY_SECONDS} seconds. Clients must get new tokens.")
    else:
        click.echo("The old key stays in the key set until the tokens that it signed have expired.")
