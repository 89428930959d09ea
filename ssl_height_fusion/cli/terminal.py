"""Lines for people, on standard error."""

import sys


def printable(text: str) -> str:
    """Text on one line, with nothing in it that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def wrote(path: object, what: str) -> None:
    print(printable(f"Wrote {what} to {path}"), file=sys.stderr)
