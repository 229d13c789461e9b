"""The commands, put together."""

import typer

from tailfold.cli import experiments, init, loop, predict, repo, ship

app = typer.Typer(
    help="Helpers around the pipeline, which itself runs with `dvc repro`.",
    callback=ship.version_option,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for part in (init, predict, loop, ship, experiments, repo):
    app.add_typer(part.app)
