"""Read and check the files of `imported` members."""

from tailfold.errors import UserError
from tailfold.members.settings import Imported, Members
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params) -> None:
    members: Members = params.get("members", Members)
    imported = {name: each for name, each in members.items() if isinstance(each, Imported)}
    if not imported:
        store.skip(store.IMPORTED_VOTES, "no member is imported")
        return

    from tailfold.members.imported.leaks import sign_of_leak
    from tailfold.members.imported.reading import read_probabilities

    tasks = Tasks.of(params)
    splits = {split: store.as_given(split) for split in store.SPLITS}
    train_targets = tasks.targets(splits["train"])
    dev_targets = tasks.targets(store.read(store.gold_path("dev")))
    for name, settings in imported.items():
        path, output = store.IMPORTED / settings.file, store.IMPORTED_VOTES / name
        scored = read_probabilities(path, splits, tasks)
        train, dev = scored["train"].probabilities, scored["dev"].probabilities
        if not settings.trusted and (sign := sign_of_leak(train, train_targets, dev, dev_targets)):
            raise UserError(
                f"{path} looks too good to be out-of-fold: {sign}. Score each train post with a "
                f"model that has not seen it or, if you did, set members.{name}.trusted to true"
            )
        for split in splits:
            posts = store.read(store.posts_path(split))
            file = output / f"{'oof' if split == 'train' else split}.parquet"
            store.write_matrix(
                file, posts, scored[split].probabilities, tasks, fold=scored[split].fold
            )
        store.write_counts(output / "counts.json", {split: s.counts for split, s in scored.items()})
