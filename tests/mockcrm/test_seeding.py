import re
import sqlite3
from contextlib import closing

import pytest

from crmguard_mockcrm.seeding.recipe import CAST, Recipe
from crmguard_mockcrm.seeding.seeder import seed


def seeded(path, **recipe):
    seed(path, Recipe(**recipe))
    return closing(sqlite3.connect(path))


def rows(path, **recipe):
    with seeded(path, **recipe) as db:
        return [line for line in db.iterdump() if "_sqlite_migrations" not in line]


def test_the_seed_decides_the_data(tmp_path):
    first = rows(tmp_path / "a.db", deals=300, seed=7)
    assert first == rows(tmp_path / "b.db", deals=300, seed=7)
    assert first != rows(tmp_path / "c.db", deals=300, seed=8)


@pytest.mark.parametrize(("deals", "locale"), [(100, "en_US"), (101, "pl_PL"), (4821, "pl_PL"), (20_003, "en_US")])
def test_every_data_set_has_the_cast_and_the_featured_deal(tmp_path, deals, locale):
    with seeded(tmp_path / "crm.db", deals=deals, locale=locale, seed=deals) as db:
        place = {login: rest for login, *rest in db.execute("SELECT id, team_id, territory_id FROM users")}
        owned = dict(db.execute("SELECT owner_id, count(*) FROM deals GROUP BY 1"))
        assert db.execute("SELECT owner_id, stage FROM deals WHERE id = 4821").fetchall() == [("rep", "negotiation")]
    assert sum(owned.values()) == deals
    assert CAST.keys() <= place.keys()
    assert owned["rep"] > 1 + 3 * 25
    assert owned["teammate"] and owned["outsider"]  # noqa: PT018
    assert place["rep"] == place["teammate"] == place["manager"]
    assert place["outsider"][1] != place["director"][1] == place["rep"][1]
    assert len(place) >= deals // 110


def test_the_data_is_valid_and_fictional(company):
    for (nip,) in company.sql("SELECT tax_id FROM accounts"):
        assert sum(
            int(digit) * weight for digit, weight in zip(nip[:9], (6, 5, 7, 2, 3, 4, 5, 6, 7), strict=True)
        ) % 11 == int(nip[9])
    for (email,) in company.sql("SELECT email FROM contacts UNION SELECT email FROM users"):
        assert re.fullmatch(r"[\w.]+@[a-z-]+\.example\.com", email)
    assert company.value("SELECT count(*) - count(DISTINCT account_id || lower(email)) FROM contacts") > 50
    assert company.value("SELECT count(*) FROM notes WHERE body LIKE '%+48%'") > 50


def test_an_interrupted_seeding_leaves_the_old_data(tmp_path):
    before = rows(tmp_path / "crm.db", deals=100)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        seed(tmp_path / "crm.db", Recipe(deals=200), interrupt)
    with closing(sqlite3.connect(tmp_path / "crm.db")) as db:
        assert [line for line in db.iterdump() if "_sqlite_migrations" not in line] == before
    assert [path.name for path in tmp_path.iterdir()] == ["crm.db"]
