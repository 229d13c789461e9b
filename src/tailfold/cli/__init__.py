"""The `tailfold` command. Each command imports what it needs, so that `--help` is instant."""

import sys

from tailfold.errors import one_line_errors
from tailfold.startup import collect_less, spin_less


def main() -> None:
    if sys.argv[1:2] == ["stage"]:  # what dvc.yaml runs in a repo from `tailfold init`
        from tailfold.stages import main as run_stage

        return run_stage(first_argument=2)
    collect_less()
    spin_less()
    from tailfold.cli.app import app

    with one_line_errors():
        app()
