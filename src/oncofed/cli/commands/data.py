"""Commands for a site's own files: `convert`, `init`, `check` and `fetch`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import oncofed
from oncofed.cli.console import Overrides, Overwrite, StudyFile, parse_overrides, progress_bars

app = typer.Typer()


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="A matrix or a search engine's report.")],
    out: Annotated[Path, typer.Option(help="The matrix to write: .parquet, .csv or .tsv.")],
    scale: Annotated[
        str | None, typer.Option(metavar="linear|log2", help="Linear values are logged.")
    ] = None,
    rows: Annotated[
        str | None, typer.Option(metavar="samples|features", help="What the file's rows are.")
    ] = None,
    level: Annotated[
        str | None, typer.Option(metavar="proteins|genes", help="What names the features.")
    ] = None,
    mapping: Annotated[
        Path | None, typer.Option(help="A table of identifiers and their new names.")
    ] = None,
    proteotypic: Annotated[
        bool,
        typer.Option(
            "--proteotypic/--all-precursors", help="Whether MaxLFQ leaves out shared precursors."
        ),
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Turn any supported layout into samples x features."""
    with progress_bars():
        frame = oncofed.convert(
            file,
            out,
            overwrite=overwrite,
            scale=scale,
            rows=rows,
            level=level,
            mapping=mapping,
            proteotypic=proteotypic,
        )
    typer.echo(
        f"Layout: {frame.attrs['layout']}. Wrote {out}: {len(frame):,} samples x "
        f"{frame.shape[1] - 1:,} features, {frame.attrs['scale'] or 'values as given'}."
    )
    for what, count in frame.attrs["notes"].items():
        typer.echo(f"  {count:,} {what}")


@app.command()
def init(
    matrix: Annotated[Path, typer.Argument(help="The measurements.")],
    samples: Annotated[
        Path | None, typer.Argument(help="The sample sheet. AnnData and GCT need none.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The study file to write.")] = Path("study.toml"),
    label: Annotated[str | None, typer.Option(help="The column of classes to predict.")] = None,
    time: Annotated[str | None, typer.Option(help="Survival: the column of times.")] = None,
    event: Annotated[str | None, typer.Option(help="Survival: the column of events.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draft a study file from your own files."""
    with progress_bars():
        oncofed.init(matrix, samples, out, label=label, time=time, event=event, overwrite=overwrite)
    typer.echo(out.read_text(encoding="utf-8"))
    typer.echo(f"Wrote {out}. Next: oncofed check {shlex.quote(str(out))} --out quality")


@app.command()
def check(
    study: StudyFile,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("quality"),
    site: Annotated[str | None, typer.Option(help="Check only this [sites.NAME].")] = None,
    files: Annotated[
        Path | None,
        typer.Option(metavar="site.toml", help="A real site's files; STUDY may be its proposal."),
    ] = None,
    umap: Annotated[
        bool, typer.Option("--umap/--no-umap", help="Map the samples by UMAP, or faster by PCA.")
    ] = True,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Check a site's files, and say whether they are ready for the study."""
    with progress_bars():
        checked = oncofed.check(
            study,
            out,
            site=site,
            files=files,
            umap=umap,
            overrides=parse_overrides(overrides),
            overwrite=overwrite,
        )
    for one in checked:
        typer.echo(f"{one.name}: {'ready' if one.ready else 'NOT READY'}. Report: {one.report}")
        for finding in one.findings:
            typer.echo(f"  {'Mend' if finding.blocks else 'Look at'}: {finding.text}")
    if not all(one.ready for one in checked):
        raise typer.Exit(1)


@app.command()
def fetch(
    dataset: Annotated[str, typer.Argument(help="cptac: ten tumour proteomes, from Zenodo.")],
    out: Annotated[Path | None, typer.Option(help="The folder; by default, DATASET.")] = None,
    record: Annotated[
        str | None, typer.Option(metavar="URL", help="A mirror of Zenodo's list of files.")
    ] = None,
    cache: Annotated[Path | None, typer.Option(help="Where downloads are kept.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Download public data and write a study that is ready to run."""
    with progress_bars():
        study = oncofed.fetch(
            dataset, out or dataset, record=record, cache=cache, overwrite=overwrite
        )
    typer.echo(f"Wrote {study}. Next: oncofed run {shlex.quote(str(study))} --out results")
