"""crmguard's output types in a server that uses nothing else of it. Run it with `python plain_server.py`."""

from mcp.server import MCPServer

from crmguard_server import Email, Output, OwnId, Phone, Typed

ROWS = {7: {"id": 7, "note": "Ring 601 234 567", "email": "ann@customer.example", "phone": "+48 601 234 567", "pin": 1}}
server = MCPServer("customers")


class Customer(Output):
    customer_id: OwnId
    note: Typed
    email: Email
    phone: Phone | None


@server.tool()
def customer_get(customer_id: int) -> Customer:
    """One customer, with personal values masked."""
    return Customer.model_validate(ROWS[customer_id])


if __name__ == "__main__":
    server.run()
