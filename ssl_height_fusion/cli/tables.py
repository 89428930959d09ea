"""Evaluations on the terminal."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from ssl_height_fusion.analysis.evaluation import summary as summary_of
from ssl_height_fusion.cli.terminal import printable

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int) -> Iterable[Item]:
    console = Console(stderr=True)
    quiet = total < 2 or not console.is_terminal
    return track(items, "Evaluating", total, console=console, transient=True, disable=quiet)


def print_evaluations(summaries: Sequence[summary_of.Summary]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for summary in (each for each in summaries if "error" not in each):
        facts = ["simulated"] * summary["simulated"] + [f"{summary['duration_s']:.0f} s"]
        facts += [f"{quantity} from {source}" for quantity, source in summary["sources"].items()]
        console.print(printable(f"{summary['log']} ({', '.join(facts)})"), style="bold")
        console.print(summary["verdict"]["headline"])
        if summary["scores"]:
            _print_table(console, summary_of.score_table(summary))
        for detail in summary["verdict"]["details"] if len(summaries) == 1 else ():
            console.print(f"- {detail}")
    if len(summaries) > 1:
        console.print("Summary", style="bold")
        _print_table(console, summary_of.logs_table(summaries))
        _print_table(console, summary_of.overall_table(summaries))


def _print_table(console: Console, table: summary_of.Table) -> None:
    first, *others = table.header
    figures = (Column(name, justify="right", no_wrap=True) for name in others)
    shown = Table(
        Column(first, overflow="fold"),
        *figures,
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in table.rows:
        shown.add_row(*map(printable, row))
    console.print(shown)
    if table.note:
        console.print(table.note + "\n", style="dim")
