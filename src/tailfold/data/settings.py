"""The `data` and `preprocess` sections of params.yaml."""

from tailfold.params import Settings


class Data(Settings):
    path: str
    absent_is_unknown: bool = False


class Cleaning(Settings):
    ftfy: bool = True
    whitespace: bool = True
    mentions: bool = True
    links: bool = True
    retweets: bool = True
    emoji: bool = True
