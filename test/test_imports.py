"""Imports point one way through the layout."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "ssl_height_fusion"
MAY_IMPORT = {
    "core": set(),
    "messages": {"core"},
    "logs": {"core", "messages"},
    "ros": {"core", "messages"},
    "analysis": {"core", "messages", "logs"},
    "cli": {"core", "messages", "logs", "ros", "analysis"},
}
ALSO = {"ros/player.py": {"logs"}}  # it publishes a log; the node itself never reads one
NOT_INSTALLED = {"training", "benchmarks", "examples", "test"}
ROS = ("rclpy", "_msgs", "_srvs", "_interfaces")


def imports(file):
    """Every dotted name that the file imports, inside functions too."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_package_has_its_place():
    assert {each.parent.name for each in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(layer):
    for file in (PACKAGE / layer).rglob("*.py"):
        allowed = {layer} | MAY_IMPORT[layer] | ALSO.get(str(file.relative_to(PACKAGE)), set())
        for first, *rest in imports(file):
            assert first not in NOT_INSTALLED, file
            assert layer == "ros" or not first.endswith(ROS), file
            assert first != PACKAGE.name or rest[0] in allowed, f"{file} imports {rest[0]}"
