"""Evaluations on the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ssl_height_fusion.analysis.evaluation import tables
from ssl_height_fusion.analysis.evaluation.summary import Summary
from ssl_height_fusion.cli.terminal import printable


def print_evaluations(summaries: Sequence[Summary]) -> None:
    """Everything about one log; of several, the verdicts and findings, and a summary."""
    console, alone = Console(markup=False, emoji=False, highlight=False), len(summaries) == 1
    for summary in (each for each in summaries if "error" not in each):
        facts = ["simulated"] * summary["simulated"] + [f"{summary['duration_s']:.0f} s"]
        facts += [f"{quantity} from {source}" for quantity, source in summary["sources"].items()]
        verdict = summary["verdict"]
        console.print(printable(f"{summary['log']} ({', '.join(facts)})"))
        console.print(f"{verdict['grade'].capitalize()}: {verdict['meaning']}.", style="bold")
        console.print(verdict["headline"])
        for table in tables.log_tables(summary)[: None if alone else 1]:
            _print_table(console, table)
        for detail in verdict["details"] if alone else ():
            console.print(f"- {detail}")
        for finding in summary["findings"]:
            console.print(f"Finding: {finding['text']}")
        if alone:
            console.print("\nTo fly this vehicle, save this as vehicle.yaml:", style="bold")
            console.print(summary["parameter_file"], soft_wrap=True)
            console.print("and start the node with:", style="bold")
            console.print(printable(summary["launch"]), soft_wrap=True, end="")
        console.print()
    if not alone:
        console.print("Summary", style="bold")
        for table in tables.overview_tables(summaries):
            _print_table(console, table)


def _print_table(console: Console, table: tables.Table) -> None:
    first, *others = table.header
    figures = (Column("\n".join(name.rsplit(" ", 1)), justify="right") for name in others)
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
        console.print(table.note, style="dim")
