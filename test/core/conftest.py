import os

import pytest


@pytest.fixture(params=range(int(os.environ.get("SSL_HEIGHT_SEEDS", "3"))))
def seed(request):
    """Three seeds by default; set SSL_HEIGHT_SEEDS to try more after changing the estimator."""
    return request.param
