"""`python -m crmguard_simulator` is the `crmguard` command. The configurations that `connect` prints start it so."""

from crmguard_server.commands.__main__ import main

if __name__ == "__main__":
    main()
