"""Where the `crmguard` command starts."""

import sys


def main() -> None:
    try:
        from crmguard_server.commands import cli  # here, so that Ctrl-C during the import prints no traceback

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
