import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def flights():
    """The folder of real flights, which are not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "flights"
    folder = Path(os.environ.get("SSL_HEIGHT_FLIGHTS", default))
    if not (folder / "csv").is_dir():
        give_up = pytest.fail if os.environ.get("SSL_HEIGHT_REQUIRE_FLIGHTS") else pytest.skip
        give_up(f"no real flights in {folder}: set SSL_HEIGHT_FLIGHTS")
    return folder.resolve()
