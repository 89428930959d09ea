"""`ssl-height`: the list of commands, and what becomes of their errors."""

import argparse
import gc
import os
import sys
from importlib import import_module

from ssl_height_fusion.cli import live
from ssl_height_fusion.cli.terminal import complain
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.libraries import explain_missing

# These use typer. The live commands and this list's --help don't, as a vehicle needn't have it.
OFFLINE = {
    "evaluate": "Judge the estimator on your logs, beside its baselines.",
    "replay": "Run the onboard estimator over a log.",
    "smooth": "Estimate the height in hindsight, from a whole log.",
    "tune": "Adapt the estimator to one vehicle, from its logs.",
    "convert": "Turn any supported log into a ROS 2 bag or a CSV.",
    "dataset": "Download the paper's flight.",
    "simulate": "Write a simulated flight.",
    "paper": "Reproduce the paper's tables and figures.",
}
_ALLOCATIONS_PER_COLLECTION = 100_000  # the default costs imports and replays a tenth of their time


def main() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # colcon's script sets this. pkg_resources, which Ubuntu 22.04's scikit-learn imports, would
    # then insist on every offline library.
    vars(sys.modules["__main__"]).pop("__requires__", None)
    try:
        _run("".join(sys.argv[1:2]))
    except ModuleNotFoundError as error:
        reason = explain_missing(error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        reason = f"{place}{error.strerror or error}: check the path, permissions and free space"
    except MemoryError:
        reason = "out of memory: split the log, or use a larger computer"
    except HeightFusionError as error:
        reason = str(error)
    else:
        return
    finally:
        gc.freeze()  # spares the exit a collection over every imported module
    complain(reason)
    sys.exit(1)


def _run(name: str) -> None:
    if name in OFFLINE:
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        import_module("ssl_height_fusion.cli.offline").app(prog_name="ssl-height")
    elif name == "node" and not {"-h", "--help"} & set(sys.argv):
        del sys.argv[1]
        import_module("ssl_height_fusion.ros.main").main()
    elif name == "--version":
        print("ssl-height", import_module("importlib.metadata").version("ssl_height_fusion"))
    else:
        about = "Height from a range sensor and a barometer, with no tuning."
        parser = argparse.ArgumentParser("ssl-height", description=about)
        parser.add_argument("--version", action="store_true", help="show the version and exit")
        commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
        live.declare(lambda name, text: commands.add_parser(name, help=text, description=text))
        for each, summary in OFFLINE.items():
            commands.add_parser(each, help=summary)
        arguments = parser.parse_args(sys.argv[1:] or ["--help"])
        arguments.run(arguments)
