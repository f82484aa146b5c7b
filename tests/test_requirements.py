import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def allows(name, version, machine):
    on_mac = {"sys_platform": "darwin", "platform_machine": machine}
    required = [Requirement(each) for each in PROJECT["dependencies"]]
    applying = [each for each in required if each.name == name and (not each.marker or each.marker.evaluate(on_mac))]
    return all(version in each.specifier for each in applying)


@pytest.mark.parametrize(("name", "last", "later"), [("numba", "0.62.1", "0.63.0"), ("cryptography", "48.0.1", "49.0")])
def test_an_intel_mac_gets_the_last_release_that_has_wheels_for_it(name, last, later):
    assert allows(name, last, "x86_64") and not allows(name, later, "x86_64")
    assert allows(name, later, "arm64")
