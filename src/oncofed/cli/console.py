"""Progress bars and the options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncofed import progress

if TYPE_CHECKING:
    from oncofed.training.results import Results


class Scale(StrEnum):
    LINEAR = "linear"
    LOG2 = "log2"


StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as data.site=hospital."),
]
ModelFolder = Annotated[Path, typer.Argument(metavar="DIR/model", help="A trained model.")]
Matrices = Annotated[
    list[str] | None,
    typer.Argument(metavar="MATRIX", help="Measurements. Further matrices are NAME=FILE."),
]
Platform = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The samples' platform, if the model has several."),
]
Sheet = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A sample sheet with the model's covariates.")
]
SiteName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Apply this training site's batch correction.")
]
DeclaredScale = Annotated[Scale | None, typer.Option(help="The values' scale; linear is logged.")]
MappingTable = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table that maps feature identifiers.")
]


def parse_matrices(arguments: list[str] | None) -> Any:
    """One path, or paths by name; the main matrix has the empty name."""
    tables = {}
    for argument in arguments or []:
        name, _, path = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
        if name in tables:
            raise typer.BadParameter("give one matrix, and any further ones as NAME=FILE")
        tables[name] = Path(path)
    return tables.get("") if set(tables) <= {""} else tables


def parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    from oncofed.study.loading import parse_override

    return dict(parse_override(text) for text in overrides or [])


@contextmanager
def progress_bars() -> Iterator[None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    bars: dict[str, TaskID] = {}

    def draw(what: str, done: int, total: int) -> None:
        if what not in bars:
            bars[what] = display.add_task(escape(what), total=total)
        display.update(bars[what], completed=done)
        if done >= total:
            display.remove_task(bars.pop(what))

    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as display:
        token = progress.listener.set(draw)
        try:
            yield
        finally:
            progress.listener.reset(token)


def show_results(results: Results, out: Path) -> None:
    from oncofed.report.wording import measure, shown

    alone = {f"{site} alone": scores for site, scores in results.local.items()}
    models = {"federated": results.federated, **results.baselines, **alone}
    width = max(map(len, models))
    typer.echo(f"Test {measure(results.headline).name}, with its 95% interval:")
    for name, assessment in models.items():
        score = assessment.metrics[results.headline]
        typer.echo(f"  {name:<{width}}  {score.note or shown(score)}")
    typer.echo(f"Report: {out / 'report.html'}")
