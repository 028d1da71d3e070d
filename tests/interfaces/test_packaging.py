import re
import runpy
import tomllib
from collections import Counter
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    found = {
        ".".join(["liftmark", *marker.parent.relative_to(ROOT).parts])
        for folder in ("config", "flows", "sql", "transforms")
        for marker in (ROOT / folder).rglob("__init__.py")
    }
    assert set(listed["packages"]) == found | {"liftmark"}


def test_the_reference_pages_are_current():
    for path, text in runpy.run_path(ROOT / "docs" / "generate.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "Run: python docs/generate.py"


def test_no_two_classes_share_a_name():
    folders = ("config", "flows", "sql", "transforms")
    files = [
        *ROOT.glob("liftmark/*.py"),
        *(f for one in folders for f in (ROOT / one).rglob("*.py")),
    ]
    names = Counter(
        n for file in files for n in re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text())
    )
    assert len(names) > 100 and [name for name in names if names[name] > 1] == []


def test_each_lower_bound_is_of_the_tested_major_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = dict(re.findall(r"(?m)^([\w-]+)==([\d.]+)", (ROOT / "constraints.txt").read_text()))
    wanted = [*project["dependencies"], *chain(*project["optional-dependencies"].values())]
    for name, bound in re.findall(r"([\w-]+)>=([\d.]+)", " ".join(wanted)):
        assert pinned[name].split(".")[0] == bound.split(".")[0], name
