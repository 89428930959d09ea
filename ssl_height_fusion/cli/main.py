"""`ssl-height`: the list of commands, and what becomes of their errors."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from ssl_height_fusion.cli.terminal import complain
from ssl_height_fusion.core.errors import HeightFusionError

if TYPE_CHECKING:
    import typer

# Each command is the function of that name in that module of this package.
COMMANDS = {
    "node": "live",
    "play": "live",
    "doctor": "live",
    "evaluate": "evaluate",
    "replay": "offline",
    "smooth": "hindsight",
    "tune": "hindsight",
    "convert": "offline",
    "dataset": "research",
    "simulate": "research",
    "paper": "research",
}
_ALLOCATIONS_PER_COLLECTION = 100_000  # the default costs imports and replays a tenth of their time
_PACKAGES = {"sklearn": "scikit-learn", "yaml": "pyyaml"}


def build_app() -> "typer.Typer":
    import typer

    app = typer.Typer(
        help="Height from a range sensor and a barometer, with no tuning.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, module in COMMANDS.items():
        app.command(name)(getattr(import_module(f"{__package__}.{module}"), name))
    return app


def main() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        if sys.argv[1:2] == ["node"] and not {"-h", "--help"} & set(sys.argv):
            # Not through typer, which a vehicle needn't have.
            del sys.argv[1]
            import_module("ssl_height_fusion.ros.main").main()
        else:
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
            build_app()(prog_name="ssl-height")
    except (HeightFusionError, OSError, ModuleNotFoundError) as error:
        complain(explain(error))
        sys.exit(1)
    finally:
        gc.freeze()  # spares the exit a collection over every imported module


def explain(error: Exception) -> str:
    """The cause and the fix, on one line."""
    if isinstance(error, ModuleNotFoundError):
        module = (error.name or "").partition(".")[0]
        if module == "rclpy" or module.endswith(("_msgs", "_srvs", "_interfaces")):
            return "this command needs ROS 2: source it, or pip install 'ssl_height_fusion[ros]'"
        package = _PACKAGES.get(module, module)
        return f"this command needs {package}: pip install {package}"
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}: check the path, its permissions and the free space"
    return str(error)
