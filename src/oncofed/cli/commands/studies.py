"""`run`, `demo` and `predict`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import oncofed
from oncofed.cli.console import (
    DeclaredScale,
    MappingTable,
    Matrices,
    ModelFolder,
    Overrides,
    Overwrite,
    Platform,
    Sheet,
    SiteName,
    StudyFile,
    parse_matrices,
    parse_overrides,
    progress_bars,
    show_results,
)

app = typer.Typer()


class Engine(StrEnum):
    IN_PROCESS = "in-process"
    FLARE = "flare"


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "oncofed-demo"
    ),
    overwrite: Overwrite = False,
) -> None:
    """Run a whole study on a synthetic consortium, offline."""
    with progress_bars():
        done = oncofed.demo(out, overwrite=overwrite)
    show_results(done.results, out)
    typer.echo(f"The data are synthetic. Their study is an example to edit: {out / 'study.toml'}")


@app.command()
def run(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    baselines: Annotated[bool, typer.Option(help="Also train each site alone, and pooled.")] = True,
    overrides: Overrides = None,
    engine: Annotated[
        Engine, typer.Option(help="flare runs the server and the sites as real processes.")
    ] = Engine.IN_PROCESS,
    overwrite: Overwrite = False,
) -> None:
    """Rehearse a study: federated, each site alone, and pooled.

    If it is interrupted, the same command goes on from its last round.
    """
    with progress_bars():
        done = oncofed.run(
            study,
            out,
            overrides=parse_overrides(overrides),
            baselines=baselines,
            engine=engine.value,
            overwrite=overwrite,
        )
    show_results(done.results, out)


@app.command()
def predict(
    model: ModelFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write.")],
    matrix: Matrices = None,
    platform: Platform = None,
    structures: Annotated[
        Path | None, typer.Option(metavar="FILE", help="New compounds' SMILES.")
    ] = None,
    drug_features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="New compounds' descriptors.")
    ] = None,
    samples: Sheet = None,
    site: SiteName = None,
    scale: DeclaredScale = None,
    mapping: MappingTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Apply a model to new samples or compounds."""
    answers = oncofed.predict(
        model,
        parse_matrices(matrix),
        out,
        platform=platform,
        site=site,
        samples=samples,
        structures=structures,
        drug_features=drug_features,
        scale=scale and scale.value,
        mapping=mapping,
        overwrite=overwrite,
    )
    for note in answers.attrs["notes"]:
        typer.echo(note)
    typer.echo(
        f"Wrote {len(answers)} predictions to {out}; abstained on {answers['abstain'].sum()}."
    )
