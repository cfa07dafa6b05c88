"""One module a group of commands, each with a Typer named `app`."""
