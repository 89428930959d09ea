"""Words from and for people. Ours go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ssl_height_fusion.core.errors import HeightFusionError


def printable(text: str) -> str:
    """Text on one line, with nothing in it that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def wrote(path: object, what: str) -> None:
    print(printable(f"Wrote {what} to {path}"), file=sys.stderr)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[float], None]]:
    """On a terminal, a bar while the block runs. It pulses until it is told the share done."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda share: bar.update(task, total=1.0, completed=share)


def pairs(option: str, items: list[str] | None) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option. Only `--set` may give a name again."""
    found: dict[str, str] = {}
    for item in items or ():
        name, equals, value = (each.strip() for each in item.partition("="))
        if not equals:
            raise HeightFusionError(f"{option} {item} has no value: write {option} {item}=VALUE")
        name = name.rstrip(": ")
        if option != "--set" and found.get(name, value) != value:
            hint = ", or call the second range2" * (name == "range")
            raise HeightFusionError(f"{option} gives {name} twice: remove one{hint}")
        found[name] = value
    return found
