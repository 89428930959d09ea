"""Every command's arguments. `offline` or `live` has a function of its name that takes them."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ssl_height_fusion.messages.settings import REPLAY_NAMESPACE

GRADES = ("poor", "mixed", "unknown")  # that `--fail-on` takes, the worst first
_FORMATS = (
    "ROS 2 or ROS 1 bag, PX4 .ulg, ArduPilot .BIN or .log, CSV, recording or the paper's .mat"
)
Argument = tuple[str, dict[str, Any]]


def _value(usage: str, about: str, kind: type = Path, **more: Any) -> Argument:
    """`usage` is the argument's name, and what the help calls its value."""
    name, shown = usage.split()
    return name, {"metavar": shown, "help": about, "type": kind, **more}


def _flag(name: str, about: str, **more: Any) -> Argument:
    return name, {"action": "store_true", "help": about, **more}


def _pairs(usage: str, about: str, **more: Any) -> Argument:
    return _value(usage, f"{about} Repeatable.", str, action="append", **more)


_LOG, _LOGS = _value("log LOG", f"A {_FORMATS}."), _value("logs LOG", f"A {_FORMATS}.", nargs="+")
_BAG = _value("bag BAG", "A folder, a .mcap or a .db3; or a .csv.")
_SEED = _value("--seed N", "The same seed gives the same numbers.", int, default=0)
_FORCE = _flag("--force", "Replace a file that isn't this command's earlier result.")
_READING = (
    _pairs(
        "--use QUANTITY=SOURCE",
        "The topic, column or sensor instance for a quantity, or none: range=/sonar, imu=none.",
    ),
    _pairs("--unit QUANTITY=UNIT", "The log's unit for a quantity: range=cm, time=ms."),
)
_ESTIMATING = (
    _value("--params FILE.yaml", "The node's parameter file."),
    _pairs("--set NAME=VALUE", "Set a parameter, over --params.", dest="set_"),
    *_READING,
    _FORCE,
)
LIVE: dict[str, tuple[Any, ...]] = {
    "node": ("Run the node, with ROS's arguments: --ros-args -r range:=/sonar -p NAME:=VALUE",),
    "play": (
        "Publish a log's sensors and its truth, with /clock.",
        _LOG,
        _value("--rate N", "Times as fast as it was flown; 1 by default.", float, default=1.0),
        _value("--namespace NAME", "%(default)s, or / for none.", str, default=REPLAY_NAMESPACE),
        _flag("--loop", "Start over at the end."),
        *_READING,
    ),
    "doctor": (
        "Check the live topics, and print the launch command to use.",
        _value("--seconds N", "How long to listen.", float, default=4.0),
    ),
}
_OFFLINE: dict[str, tuple[Any, ...]] = {
    "evaluate": (
        "Say whether to fly the estimator on a vehicle, from its logs, with or without truth.",
        _LOGS,
        _value("--report FILE.html", "Also write a report with plots."),
        _flag("--stress", "Also try more gaps, ceilings, echoes and freezes."),
        ("--fail-on", {"choices": GRADES, "help": "Exit with 3 on this verdict, or an earlier."}),
        _flag("--json", "Print JSON in place of tables.", dest="as_json"),
        _value("--jobs N", "Processes; 0 is one a core.", int, default=0),
        *_ESTIMATING,
    ),
    "replay": (
        "Run the onboard estimator over a log, as fast as possible.",
        _LOG,
        _value("--out FILE", "A .csv; or a bag, as a .mcap, a .db3 or a folder.", required=True),
        *_ESTIMATING,
    ),
    "smooth": (
        "Estimate the height in hindsight, from the whole log at once.",
        _LOG,
        _value("--out FILE", "The CSV to write.", required=True),
        *_ESTIMATING,
    ),
    "tune": (
        "Learn one vehicle's sensor models from its logs, as a parameter file for the node.",
        _LOGS,
        _value("--out FILE.yaml", "The parameter file to write.", required=True),
        _value("--loss leo|surrogate|self", "By default leo with truth, or self.", str, default=""),
        *_ESTIMATING,
    ),
    "convert": ("Turn any supported log into a ROS 2 bag or a CSV.", _LOG, _BAG, *_READING, _FORCE),
    "dataset": (
        "Download the paper's flight and write it as a ROS 2 bag.",
        _value("name NAME", "ardrone: the paper's flight.", str),
        _BAG,
        _value("--from FILE", "A copy of data.mat, instead of a download.", dest="from_"),
        _FORCE,
    ),
    "simulate": (
        "Write a simulated flight, with its true height.",
        _value("scenario SCENARIO", "demo, surfaces, ceiling, stairs or hover.", str),
        _BAG,
        _value("--duration SECONDS", "Repeat or cut the scenario to last this long.", float),
        _SEED,
        _FORCE,
    ),
    "paper": (
        "Reproduce the paper's tables and figures.",
        _value("--flight data.mat", "The paper's flight; else the one `dataset` cached."),
        _value("--report FILE.html", "Also write the tables with Figures 3 and 4."),
        _SEED,
        _FORCE,
    ),
}


def parse(words: list[str]) -> dict[str, Any]:
    """The arguments of the command that is the first word. Exits for help, or with 2 if wrong."""
    about = "Height from a range sensor and a barometer, with no tuning."
    program = ArgumentParser("ssl-height", description=about)
    program.add_argument("--version", action="store_true", help="show the version and exit")
    commands = program.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (summary, *arguments) in (LIVE | _OFFLINE).items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for flag, details in arguments:
            command.add_argument(flag, **details)
    if not words or words[0] not in commands.choices:
        program.parse_args(words[:1] or ["--help"])
    return vars(commands.choices[words[0]].parse_intermixed_args(words[1:]))
