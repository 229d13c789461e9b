"""Turn the LLM's replies into synthetic posts, and count those that are of no use."""

from tailfold.augment.filters import synthetic_posts
from tailfold.data.settings import Cleaning
from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params) -> None:
    replies = store.read(store.REPLIES)
    if replies.empty:
        store.write_no_posts(store.SYNTHETIC, "filter", "there are no replies")
        return
    train = store.read(store.posts_path("train"))
    taken = {*train["group"], *store.read(store.posts_path("dev"))["group"]}
    steps = params.get("preprocess", Cleaning)
    posts, counts = synthetic_posts(replies, train, taken, Tasks.of(params), steps)
    store.write_counts(store.counts_path("filter"), {"synthetic": counts})
    if posts.empty:
        raise UserError(f"no reply in {store.REPLIES} is usable; try another augment.llm.model")
    store.write(store.SYNTHETIC, posts)
