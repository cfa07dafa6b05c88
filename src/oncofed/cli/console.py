"""Progress bars and the options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from oncofed import progress

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as data.site=hospital."),
]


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
