"""`explain`."""

from pathlib import Path
from typing import Annotated

import typer

import oncofed
from oncofed.cli.console import (
    DeclaredScale,
    MappingTable,
    Matrices,
    ModelFolder,
    Overwrite,
    Platform,
    Sheet,
    SiteName,
    parse_matrices,
)

app = typer.Typer()


@app.command()
def explain(
    model: ModelFolder,
    matrix: Matrices = None,
    sample: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sample, if the matrix has several.")
    ] = None,
    of: Annotated[
        str | None, typer.Option(metavar="NAME", help="A class or drug other than the predicted.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write every feature's value.")
    ] = None,
    symbols: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of the features' gene symbols.")
    ] = None,
    platform: Platform = None,
    samples: Sheet = None,
    site: SiteName = None,
    scale: DeclaredScale = None,
    mapping: MappingTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Give the reasons for one sample's prediction."""
    table = oncofed.explain(
        model,
        parse_matrices(matrix),
        out,
        sample=sample,
        of=of,
        symbols=symbols,
        platform=platform,
        site=site,
        samples=samples,
        scale=scale and scale.value,
        mapping=mapping,
        overwrite=overwrite,
    )
    about, strongest = table.attrs, table.head(15)
    typer.echo(
        f"{about['sample']} scores {about['output']:.2f} for {about['of']}, against "
        f"{about['baseline']:.2f} for the average training sample. The difference comes from:"
    )
    width = max(map(len, [*strongest["symbol"], "all others"]))
    for row in strongest.itertuples():
        state = "above average" if row.level > 0 else "below average"
        missing = ", missing and imputed" if row.missing else ""
        typer.echo(f"  {row.symbol:<{width}}  {row.shap:+.3f}  {state}{missing}")
    typer.echo(f"  {'all others':<{width}}  {table['shap'][len(strongest) :].sum():+.3f}")
    if about["reason"]:
        typer.echo(f"The model abstains on this sample: {about['reason']}.")
