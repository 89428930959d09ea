"""`ssl-height`: runs a command, and says what became of it."""

import gc
import os
import sys
from importlib import import_module

from ssl_height_fusion.cli.arguments import LIVE, parse
from ssl_height_fusion.cli.terminal import complain
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.libraries import explain_missing

_INTERRUPTED = 130  # as a shell has it
_ALLOCATIONS_PER_COLLECTION = 100_000  # the default costs imports and replays a tenth of their time


def main() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # colcon's script sets this. pkg_resources, which Ubuntu 22.04's scikit-learn imports, would
    # then insist on every offline library.
    vars(sys.modules["__main__"]).pop("__requires__", None)
    try:
        _run("".join(sys.argv[1:2]))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:  # as into `head`
        os._exit(1)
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
        sys.exit(0)
    finally:
        gc.freeze()  # spares the exit a collection over every imported module
    complain(reason)
    sys.exit(1)


def _run(name: str) -> None:
    if name == "node" and not {"-h", "--help"} & set(sys.argv):
        del sys.argv[1]
        import_module("ssl_height_fusion.ros.main").main()
    elif name == "--version":
        print("ssl-height", import_module("importlib.metadata").version("ssl_height_fusion"))
    else:
        arguments = parse(sys.argv[1:])
        if name not in LIVE:
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        module = import_module(f"{__package__}.{'live' if name in LIVE else 'offline'}")
        getattr(module, name)(**arguments)
