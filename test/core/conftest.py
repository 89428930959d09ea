import os

import pytest


@pytest.fixture(params=range(int(os.environ.get("SSL_HEIGHT_SEEDS", "1"))))
def seed(request):
    """One seed by default; set SSL_HEIGHT_SEEDS to try more after changing the estimator."""
    return request.param
