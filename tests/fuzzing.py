"""What the tests that generate their input share: values that tend to break a service, and a way to see a leak."""

from hypothesis import strategies as st

TEXTS = ["\x00", "a\x00b", "\ud800", "a\udfff", "", " ", "'", "%", "..", "\u202e", "\U0010ffff", "٤٨٢١", "9" * 5_000]
NUMBERS = [-1, 0, 2**53, 2**63 - 1, 2**63, -(2**63) - 1, 10**400, 0.5, 1e308, float("inf"), float("nan")]
VALUES = [*TEXTS, *NUMBERS, "1e999999999", "NaN", None, True, [], [[]], {}, {"\ud800": "\x00"}]
HIDDEN = "Hidden from rep"

any_text = st.text(st.characters() | st.sampled_from("\x00\ud800\udfff"), max_size=30)
any_value = st.sampled_from(VALUES) | any_text | st.integers() | st.floats()


def mark_hidden_rows(company):
    company.sql("UPDATE deals SET name = ?1, next_step = ?1 WHERE owner_id != 'rep'", HIDDEN)
    company.sql("UPDATE accounts SET name = ? WHERE owner_id != 'rep'", HIDDEN)
    company.sql("UPDATE users SET name = ? WHERE team_id != (SELECT team_id FROM users WHERE id = 'rep')", HIDDEN)
    for table, column, parent in [("notes", "body", "deal"), ("contacts", "name", "account")]:
        theirs = f"SELECT id FROM {parent}s WHERE owner_id != 'rep'"
        company.sql(f"UPDATE {table} SET {column} = ? WHERE {parent}_id IN ({theirs})", HIDDEN)


def ids_of(company, owner):
    """One owner's records, under the names of the arguments that take them."""
    deal, note = company.sql(
        "SELECT deal_id, notes.id FROM notes JOIN deals ON deals.id = deal_id"
        " WHERE owner_id = ? AND stage = 'proposal'",
        owner,
    )[0]
    account, keep, drop = company.sql(
        "SELECT account_id, min(contacts.id), max(contacts.id) FROM contacts JOIN accounts ON accounts.id = account_id"
        " WHERE owner_id = ? AND email != '' GROUP BY account_id HAVING count(*) > 1",
        owner,
    )[0]
    ids = {"deal_id": deal, "record_id": deal, "note_id": note, "account_id": account}
    return ids | {"contact_id": keep, "keep_id": keep, "drop_id": drop, "owner_id": owner, "login": owner}
