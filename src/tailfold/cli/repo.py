"""Looking after a repo."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tailfold.errors import UserError

PARAMS = Path("params.yaml")
_CACHES = {
    "folds": "finished folds of members that are still training",
    "embeddings": "every post that a frozen member has embedded",
    "replies": "LLM replies, which may cost money to ask for again",
}

app = Typer()
fetch = Typer(help="Download data or models.", no_args_is_help=True)
app.add_typer(fetch, name="fetch")


@fetch.command("polar")
def fetch_polar(
    source: Annotated[
        Path | None, Option("--from", help="Copy from this folder instead of downloading.")
    ] = None,
) -> None:
    """Put POLAR (SemEval-2026 Task 9) in data/polar, checked and tracked by DVC."""
    from tailfold.presets import fetch
    from tailfold.project.storing import dvc_add, is_stored_by_file, store_all

    require_repo()
    target = Path("data/polar")
    fetch.fetch_files(fetch.polar_checksums(), source or fetch.POLAR_URL, target)
    if is_stored_by_file(target):
        store_all(target)
    else:
        dvc_add([target])
    print(f"{fetch.POLAR_NOTICE}\nNext: tailfold use polar ngram && dvc repro")


@fetch.command("models")
def fetch_models(
    update: Annotated[
        bool, Option("--update", help="Move to each model's newest commit, which retrains it.")
    ] = False,
) -> None:
    """Download every model that params.yaml names, for machines without a network."""
    from tailfold.members.sources import Lock
    from tailfold.params import Params
    from tailfold.schema import validate
    from tailfold.workspace import store

    require_repo()
    settings, lock = validate(Params(PARAMS)), Lock(store.MODELS_LOCK)
    members = settings.members.values()
    sources = [member.source(store.IMPORTED) for member in members if member.role.portable]
    sources.append(settings.distill.source)
    if not any(sources):
        print(f"{PARAMS} names no pretrained model")
    for source in dict.fromkeys(filter(None, sources)):
        from tailfold.members.encoder.pretrained import Pretrained

        pretrained = Pretrained.find(source.name, lock.resolve(source, update) or source.revision)
        pretrained.tokenizer()
        pretrained.encoder()
        lock.write()
        print(f"{source.name} at {pretrained.revision}")


@app.command()
def use(
    presets: Annotated[
        list[str],
        Argument(
            help="Data: sample, polar, hsd2lang. "
            "Recipes: ngram, quick, minilm, cpu, cpu-large, gpu, polafusion, redasers."
        ),
    ],
) -> None:
    """Rewrite sections of params.yaml from presets, keeping the rest."""
    from tailfold.presets.use import use

    require_repo()
    print(f"{PARAMS}: rewrote {', '.join(use(presets, PARAMS))}. Next: dvc repro")


@app.command()
def cache(
    clear: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"One of {', '.join(_CACHES)}.")
    ] = None,
) -> None:
    """Show the working caches, or clear some. No result is lost with them."""
    from tailfold.files import working_caches

    require_repo()
    if unknown := set(clear or []) - set(_CACHES):
        raise UserError(f'there is no cache "{min(unknown)}"; choose from {", ".join(_CACHES)}')
    for name, holds in _CACHES.items():
        folder = working_caches() / name
        if name in (clear or []) and folder.exists():
            shutil.rmtree(folder)
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        print(f"{size / 1e6:9,.1f} MB  {folder}: {holds}")


@app.command()
def upgrade() -> None:
    """Bring a repo up to the installed tailfold, keeping what you added to dvc.yaml."""
    from tailfold.params import Params
    from tailfold.project.upgrading import upgrade

    require_repo()
    upgrade(Params(PARAMS))


def require_repo() -> None:
    if not PARAMS.exists():
        raise UserError(f"there is no {PARAMS} here; run this in the root of a tailfold repo")
