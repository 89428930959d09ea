"""Self-tuning height estimation from a range sensor and a barometer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssl_height_fusion.core.estimator import HeightEstimator
    from ssl_height_fusion.core.parameters import Parameters
    from ssl_height_fusion.core.records import Estimate

__all__ = ["Estimate", "HeightEstimator", "Parameters"]
_MODULES = {"Estimate": "records", "HeightEstimator": "estimator", "Parameters": "parameters"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `ssl-height --help` doesn't wait for scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.core.{_MODULES[name]}"), name)
