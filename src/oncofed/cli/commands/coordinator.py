"""`oncofed coordinator ...`"""

from pathlib import Path
from typing import Annotated

import typer

import oncofed
from oncofed.cli.console import (
    Overrides,
    Overwrite,
    StudyFile,
    parse_overrides,
    progress_bars,
    show_results,
)
from oncofed.cli.events import show_events

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(group, name="coordinator", help="Run a consortium of real sites.")

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The coordinator's folder.")]


@group.command()
def init(
    folder: Folder,
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="What the sites will dial.")],
) -> None:
    """Create a consortium and its certificate authority."""
    oncofed.Coordinator.create(folder, address)
    typer.echo(f"Created {folder}. Ask each site for the file that `oncofed site init` writes.")


@group.command()
def admit(
    folder: Folder,
    application: Annotated[Path, typer.Argument(help="A site's application.json.")],
    out: Annotated[Path, typer.Option(metavar="KIT.json", help="Where to write the site's kit.")],
    overwrite: Overwrite = False,
) -> None:
    """Admit a site, and write its kit."""
    name = oncofed.Coordinator(folder).admit(application, out, overwrite=overwrite)
    typer.echo(f"Admitted '{name}'. Send it {out}, which holds no secret.")


@group.command()
def propose(
    folder: Folder,
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="PROPOSAL.json", help="Where to write.")],
    without: Annotated[
        list[str] | None, typer.Option(metavar="SITE", help="Leave a member out.")
    ] = None,
    inventory: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Each site's, to list the sums with one contributor."),
    ] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a study's proposal, for every steward to approve."""
    proposal = oncofed.Coordinator(folder).propose(
        study,
        out,
        without=without or [],
        inventories=inventory or [],
        overrides=parse_overrides(overrides),
        overwrite=overwrite,
    )
    typer.echo(f"Send {out} to {', '.join(proposal.names)}.", err=True)
    typer.echo("It holds nothing of [data] or [sites]: each site's site.toml says that.", err=True)
    typer.echo("Its hash is", err=True)
    typer.echo(proposal.digest)


@group.command()
def start(folder: Folder) -> None:
    """Run the server, until interrupted."""
    coordinator = oncofed.Coordinator(folder)
    with show_events(), coordinator.server() as process:
        typer.echo(f"Sites can connect to {coordinator.consortium.address}.")
        process.wait()
    raise oncofed.OncofedError(f"The server stopped. See {folder / 'flare' / 'flare.log'}.")


@group.command()
def submit(
    folder: Folder,
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Conduct an approved study, waiting for any site that is missing.

    If it is interrupted, the same command goes on from its last round.
    """
    coordinator, changes = oncofed.Coordinator(folder), parse_overrides(overrides)
    with progress_bars(), show_events():
        done = coordinator.submit(study, out, overrides=changes, overwrite=overwrite)
    show_results(done.results, out)


@group.command()
def status(folder: Folder) -> None:
    """Show who is connected, and how far each study has got."""
    found = oncofed.Coordinator(folder).status()
    typer.echo(f"The server is {'running' if found.running else 'not running'}.")
    for name, connected in found.connected.items():
        typer.echo(f"{'connected' if connected else 'missing':<13} {name}")
    for digest, text in found.studies.items():
        typer.echo(f"{digest[:12]}  {text}")
