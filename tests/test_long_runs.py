import pytest

from tests.long_runs import LONG, QUICK, is_long
from tests.support import ROOT


def exists(start):
    name, _, function = start.partition("::")
    path = ROOT / "tests" / name
    return path.exists() and (not function or f"def {function}" in path.read_text(encoding="utf-8"))


def test_every_line_names_tests_that_exist():
    assert [start for start in LONG + QUICK if not exists(start)] == []


@pytest.mark.parametrize(
    ("test", "long"),
    [("benchmarks/test_new.py", True), ("benchmarks/test_truth.py", False), ("server/test_new.py", False)],
)
def test_the_longest_line_decides_and_a_test_without_one_is_quick(test, long):
    assert is_long(f"tests/{test}::test_it") == long
