import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The targets in misses.txt keep their bounds, and are reported as expected failures."""
    lines = Path(__file__).with_name("misses.txt").read_text().splitlines()
    for pattern, measured in (line.split(": ", 1) for line in lines if line.startswith("test_")):
        for item in items:
            if fnmatchcase(item.name, pattern):
                item.add_marker(pytest.mark.xfail(reason=measured, raises=AssertionError))


@pytest.fixture(scope="session")
def flights():
    """The folder of real flights, which are not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "flights"
    folder = Path(os.environ.get("SSL_HEIGHT_FLIGHTS", default))
    if not (folder / "csv").is_dir():
        give_up = pytest.fail if os.environ.get("SSL_HEIGHT_REQUIRE_FLIGHTS") else pytest.skip
        give_up(f"no real flights in {folder}: set SSL_HEIGHT_FLIGHTS")
    return folder.resolve()
