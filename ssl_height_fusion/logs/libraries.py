"""The libraries that logs and their analysis need, and that a vehicle may not have."""

import sys
from importlib.util import find_spec

# Each module, and the package that has it where that has another name.
_OFFLINE = {"yaml": "pyyaml", "sklearn": "scikit-learn"}
_OFFLINE |= {"backports": "backports.zstd"} if sys.version_info < (3, 14) else {}
_OFFLINE |= {name: name for name in ("rich", "pandas", "rosbags", "lz4", "pyulog")}
_OFFLINE |= {name: name for name in ("pymavlink", "jinja2", "joblib", "plotly", "pooch")}


def explain_missing(error: ModuleNotFoundError) -> str:
    """One message that names this library and every other that is missing."""
    module = (error.name or "").partition(".")[0]
    if module == "rclpy" or module.endswith(("_msgs", "_srvs", "_interfaces")):
        wheels = "on Python 3.10 to 3.14, pip install 'ssl_height_fusion[ros]'"
        return f"this command needs ROS 2: source it or, {wheels}"
    missing = dict.fromkeys([module, *(name for name in _OFFLINE if not find_spec(name))])
    packages = [_OFFLINE.get(name, name) for name in missing]
    return f"this command needs {packages[0]}: pip install {' '.join(packages)}"
