"""The `oncofed` command. Each module in `commands` adds its own, and imports late to start fast."""

import gc
import sys
from typing import Annotated

import typer

import oncofed
from oncofed import plugins
from oncofed.errors import OncofedError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback with local variables could show patients' values.
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"oncofed {oncofed.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train cancer models together while samples stay where they are."""


for module in plugins.load_all("oncofed.cli.commands").values():
    app.add_typer(module.app)


def main() -> None:
    # PyTorch and pandas import a million objects that are never garbage. Searching them, while
    # they load and again at exit, costs half a second.
    gc.set_threshold(200_000)
    try:
        app(prog_name="oncofed")
    except (OncofedError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()
