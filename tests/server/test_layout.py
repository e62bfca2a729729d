"""What the import contracts in `pyproject.toml` cannot say of the server package."""

import ast
import re

import crmguard_server
from tests.support import ROOT

PACKAGE = ROOT / "server" / "crmguard_server"
API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_no_deal_stage_or_contact_is_known_outside_sales():
    found = [
        (path.relative_to(PACKAGE).as_posix(), line.split()[0])
        for path in sorted(PACKAGE.rglob("*"))
        if path.suffix in (".py", ".html", ".css") and "sales" not in path.parts and path.name != "format_1.py"
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.search(r"(?<![a-z])(deal|stage|contact)", line, re.IGNORECASE)
    ]
    assert found == [("tools/inputs.py", "StageName")], "the one name that students' labs import from there"


def test_at_most_ten_modules_stand_at_the_top():
    assert len(list(PACKAGE.glob("*.py"))) <= 10


def test_every_public_name_loads_and_is_on_the_api_page():
    typed = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    imported = {name.name for node in ast.walk(typed) if isinstance(node, ast.ImportFrom) for name in node.names}
    assert set(crmguard_server.__all__) == imported - {"import_module", "TYPE_CHECKING"}
    for name in crmguard_server.__all__:
        assert getattr(crmguard_server, name) is not None
        assert re.search(rf"`\*?{name}[`(\[.]", API), name


def test_the_reading_list_for_one_call_is_as_long_as_the_page_says():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## One call, through the code")[2].partition("\n## ")[0]
    files = {
        name
        for row in re.findall(r"^\| \d+ \|[^|]+", section, re.MULTILINE)
        for name in re.findall(r"`(\S+\.py)`", row)
    }
    lines = sum(len((PACKAGE / name).read_text(encoding="utf-8").splitlines()) for name in files)
    assert len(files) > 15
    assert lines <= 1_800
