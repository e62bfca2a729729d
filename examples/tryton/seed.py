"""Fills an empty Tryton with a made-up company, and prints each account's REST key as JSON.

Tryton's own Python runs this script once, before Tryton starts. It adds records only, and no module.
"""

import json
import sys
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from trytond.pool import Pool  # type: ignore[import-not-found]  # it is in Tryton's environment, not in ours
from trytond.transaction import Transaction  # type: ignore[import-not-found]

ANN, BEN, MIA = "ann@example.com", "ben@example.com", "mia@example.com"
NOTES = [
    "Demonstration done. Their buyer wants a second quote for installation.",
    "Ring Ola Nowak on +48 601 234 567 or write to ola.nowak@harbour.example about the delivery dates.",
]


def create(model: str, /, **values: Any) -> Any:
    [record] = Pool().get(model).create([values])
    return record


def group(name: str) -> int:
    """One of the groups that Tryton's modules come with."""
    return int(Pool().get("ir.model.data").get_id(*name.split(".")))


def own_rows_only(employee: Any) -> int:
    """A group with a row rule. Tryton's rules cannot name the current employee, so each seller has a group."""
    members = create("res.group", name=f"Opportunities of {employee.party.name}")
    create(
        "ir.rule.group",
        name=members.name,
        model="sale.opportunity",
        global_p=False,
        default_p=False,
        groups=[("add", [members.id])],
        rules=[("create", [{"domain": json.dumps([["employee", "=", employee.id]])}])],
    )
    return int(members.id)


def add_user(login: str, company: Any, groups: list[int], employee: Any = None) -> Any:
    employees = [employee.id] if employee else []
    return create(
        "res.user",
        name=employee.party.name if employee else login,
        login=login,
        groups=[("add", groups)],
        companies=[("add", [company.id])],
        company=company.id,
        employees=[("add", employees)],
        employee=employee,
    )


def add_opportunities(company: Any, currencies: dict[str, Any], employees: dict[str, Any]) -> list[Any]:
    rows: list[tuple[str | None, str, str | None, str | None, str]] = [
        (ANN, "Cold store for the new quay", "Harbour Foods", "48500.00", "EUR"),
        (ANN, "Met at the trade fair", None, None, "EUR"),
        (ANN, "Spare compressors", "Kita Trading", "1200000", "JPY"),
        (BEN, "Freezer line, second phase", "Northern Dairy", "310000.50", "PLN"),
        (BEN, "Service contract", "Gulf Catering", "9100.125", "KWD"),
        (None, "Enquiry from the website", None, None, "EUR"),
    ]
    rows += [(ANN, f"Chiller for shop {shop}", f"Corner Shop {shop}", "2400.00", "EUR") for shop in range(1, 28)]
    return [
        create(
            "sale.opportunity",
            company=company,
            employee=employees[owner] if owner else None,
            description=description,
            party=create("party.party", name=customer) if customer else None,
            state="opportunity" if customer else "lead",
            amount=Decimal(amount) if amount else None,
            currency=currencies[currency],
            end_date=date.today() + timedelta(days=30) if amount else None,  # noqa: DTZ011  # any day will do
        )
        for owner, description, customer, amount, currency in rows
    ]


def seed() -> dict[str, str]:
    currencies = {
        code: create("currency.currency", name=code, code=code, digits=digits, rounding=Decimal(10) ** -digits)
        for code, digits in {"EUR": 2, "PLN": 2, "JPY": 0, "KWD": 3}.items()
    }
    company = create("company.company", party=create("party.party", name="Example Cooling"), currency=currencies["EUR"])
    employees = {
        login: create("company.employee", party=create("party.party", name=name), company=company)
        for login, name in {ANN: "Ann", BEN: "Ben", MIA: "Mia"}.items()
    }
    selling = group("sale_opportunity.group_opportunity")
    users = [add_user(each, company, [selling, own_rows_only(employees[each])], employees[each]) for each in (ANN, BEN)]
    users.append(add_user(MIA, company, [selling], employees[MIA]))  # no row rule narrows what she sees
    users.append(add_user("crmguard", company, [group("sale.group_sale")]))  # it cannot change an opportunity

    [admin] = Pool().get("res.user").search([("login", "=", "admin")])
    admin.companies, admin.company = [company], company
    admin.save()

    first, *_ = add_opportunities(company, currencies, employees)
    with Transaction().set_user(users[0].id):
        for message in NOTES:
            create("ir.note", resource=str(first), message=message)
    return {user.login: create("res.user.application", user=user, application="rest").key for user in [*users, admin]}


if __name__ == "__main__":
    database = sys.argv[1]
    Pool.start()
    Pool(database).init()
    with Transaction().start(database, 0):
        keys = seed()
    print(json.dumps(keys))
