"""Turn the first round's confident predictions into training posts for the second."""

from tailfold.ensemble.pseudo import balanced, keep_unknown, pseudo_labels
from tailfold.ensemble.settings import PseudoLabel
from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store


def main(params: Params) -> None:
    settings = params.get("pseudo_label", PseudoLabel)
    if not settings.enabled:
        store.write_no_posts(store.PSEUDO, "pseudo_label", "pseudo_label.enabled is false")
        return
    tasks = Tasks.of(params)
    source, teacher = settings.source, store.Round("1").ensemble
    probabilities, labels = (
        store.read(teacher / f"{source}_{what}.parquet")[tasks.columns].to_numpy()
        for what in ("probabilities", "labels")
    )
    posts = store.read(store.posts_path(source))
    if len(posts) != len(labels):
        raise UserError(f"no member scores the {source} posts; turn pseudo_label.enabled off")
    posts = tasks.with_labels(
        posts, pseudo_labels(probabilities, labels, tasks, settings.confidence)
    )
    train = store.read(store.posts_path("train"))
    posts = keep_unknown(posts, train, tasks)

    counts = {}
    copies = [column for column in ("in_dev", "in_test") if column in posts]
    unfit = {
        "no text": posts["text"].str.strip() == "",
        **{f"also {column.replace('_', ' ')}": posts[column] for column in copies},
        "not confident": posts[tasks.columns].isna().all(axis="columns"),
    }
    for reason, mask in unfit.items():
        counts[f"left out: {reason}"] = int(mask[posts.index].sum())
        posts = posts[~mask[posts.index]]
    if settings.balanced:
        posts = balanced(posts, probabilities[posts.index], train, tasks, settings.max_growth)
        surplus = posts[tasks.columns].isna().all(axis="columns")
        counts["left out: to keep train's mix of labels"] = int(surplus.sum())
        posts = posts[~surplus]
    if posts.empty:
        store.write_no_posts(store.PSEUDO, "pseudo_label", f"no {source} post qualifies")
    else:
        store.write(store.PSEUDO, posts)
    counts["pseudo-labelled"] = len(posts)
    store.write_counts(store.counts_path("pseudo_label"), {source: counts})
