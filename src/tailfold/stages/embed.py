"""Run a member's frozen encoder over the posts that it has not yet seen."""

from tailfold.members.embeddings import Embeddings, keys_of, write_rows
from tailfold.members.frozen.parts import embed_ahead
from tailfold.members.parts import with_parts
from tailfold.params import Params
from tailfold.workspace import store
from tailfold.workspace.earlier import earlier_files
from tailfold.workspace.identity import Identity, embedding_store


def main(_: Params, member: str) -> None:
    identity = Identity.read(store.encoder_path(member))
    if not identity or not (encoder := identity.member().encoder):
        print("skipped: the member has no frozen encoder")
        for source in store.EMBEDDED:
            write_rows(store.embeddings_path(member, source), [], {})
        return
    earlier = earlier_files(store.embeddings_path(member, "train").parent)

    def embed(texts: list[str]) -> Embeddings:
        return encoder.embed(texts, identity.revision, embedding_store(identity, earlier))

    sources = {
        source: with_parts(store.read(path).reindex(columns=["text"]).astype("str"))
        for source, path in store.EMBEDDED.items()
    }
    embeddings, texts = embed_ahead(sources, embed, encoder.tokens)
    # Token states are too large to push. A teammate makes them again, if and when they retrain.
    for source, part in texts.items():
        embeddings.share(keys_of(part), store.embeddings_path(member, source), not encoder.tokens)
