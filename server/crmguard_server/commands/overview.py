"""How `crmguard --help` lists the commands. Their lines stand here, so that listing them imports none of them."""

SEE, TEACH, USE = "See it", "Teach with it", "Use it"

SECTIONS = {
    SEE: {
        "demo": "Show the same task before and after hardening.",
        "run": "Play one scenario, or list them all.",
        "replay": "Watch runs, call by call, in a terminal UI.",
        "up": "Run the servers and a mock CRM until Ctrl-C.",
        "connect": "Plug your own assistant into the mock.",
        "revoke": "End a credential that `connect` made.",
        "approvals": "Use the mock's approval desk from a terminal.",
        "token": "Sign in at the mock, and print the access token.",
        "seed": "Make the mock CRM's data.",
        "rotate-key": "Make the mock's issuer sign with a new key.",
    },
    TEACH: {
        "lab": "Attack a weak MCP server, and then mend it.",
        "matrix": "Show what gets through without each control.",
    },
    USE: {
        "init": "Make a home with keys and settings, and no mock.",
        "serve": "Run the read server, the write server or the desk.",
        "doctor": "Check a deployment, and name each fault with its fix.",
        "prepare-database": "Create or upgrade the tables on PostgreSQL.",
        "audit": "Read the audit log as evidence.",
        "erase": "Erase one person's values, and leave the log intact.",
        "check": "Examine an MCP server of your own for the same flaws.",
        "load": "Test the limits under load.",
        "chaos": "Kill servers under load, then check every write.",
        "bench": "Race the hardened server against unhardened ones.",
    },
}
"""A command that is not installed is left out. One that has no line here goes under `USE`, with its first sentence."""

LINES = {name: line for section in SECTIONS.values() for name, line in section.items()}
