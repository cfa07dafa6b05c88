"""`oncofed site ...`"""

from pathlib import Path
from typing import Annotated

import typer

import oncofed
from oncofed.cli.console import progress_bars
from oncofed.cli.events import show_events

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(group, name="site", help="Take part in a consortium, and stay in control.")

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The site's folder.")]
ProposalFile = Annotated[
    Path, typer.Argument(metavar="PROPOSAL.json", help="From the coordinator.")
]


@group.command()
def init(
    folder: Folder,
    name: Annotated[str, typer.Option(help="The site's name in the consortium.")],
    matrix: Annotated[Path | None, typer.Option(metavar="FILE", help="Its measurements.")] = None,
    samples: Annotated[Path | None, typer.Option(metavar="FILE", help="Its sample sheet.")] = None,
) -> None:
    """Make the site's keys, and its application to the coordinator."""
    oncofed.Member.create(folder, name, matrix, samples)
    typer.echo(f"Describe the site's data in {folder / 'site.toml'}.")
    typer.echo(f"Send the coordinator {folder / 'application.json'}, which holds no secret.")


@group.command()
def join(
    folder: Folder,
    kit: Annotated[Path, typer.Argument(metavar="KIT.json", help="From the coordinator.")],
) -> None:
    """Install the site's kit."""
    typer.echo(f"The site will dial {oncofed.Member(folder).join(kit)}, and nothing else.")


@group.command()
def review(folder: Folder, proposal: ProposalFile) -> None:
    """Write the steward's dossier: everything that the study could take from the site."""
    with progress_bars():
        typer.echo(f"Read {oncofed.Member(folder).review(proposal)}")


@group.command()
def approve(
    folder: Folder,
    proposal: ProposalFile,
    digest: Annotated[str, typer.Argument(metavar="HASH", help="As the dossier gives it.")],
    few_sites: Annotated[
        bool, typer.Option("--few-sites", help="Consent to fewer than three training sites.")
    ] = False,
) -> None:
    """Approve a study, for the site's data as they are now."""
    oncofed.Member(folder).approve(proposal, digest, few_sites=few_sites)
    typer.echo(f"Approved {digest[:12]}.")


@group.command()
def start(folder: Folder) -> None:
    """Connect to the coordinator and answer approved studies, until interrupted."""
    with show_events():
        oncofed.Member(folder).start()


@group.command()
def withdraw(
    folder: Folder,
    digest: Annotated[str, typer.Argument(metavar="HASH", help="The study's, or its start.")],
) -> None:
    """Answer nothing more of a study, even if it is running."""
    oncofed.Member(folder).withdraw(digest)
    typer.echo("Withdrawn. Tell the coordinator, who can refit the study without this site.")


@group.command()
def audit(folder: Folder) -> None:
    """Verify the audit log, and sum up what each study took and the privacy budget spent."""
    member = oncofed.Member(folder)
    log = member.audit()
    for digest, study in log.studies.items():
        typer.echo(
            f"{digest[:12] or 'no study':<12}  {study.state:<12}  {len(study.answered):,} requests "
            f"answered, {study.refusals:,} refused, {study.bytes_sent:,} bytes sent"
            + (f", at epsilon {study.budget.epsilon:g}" if study.budget else "")
        )
    if spending := member.spent():
        typer.echo(f"In private studies the site has spent or set aside {spending}.")
    typer.echo(f"{log.path} is intact: {log.length:,} entries, the last with the hash {log.head}")
