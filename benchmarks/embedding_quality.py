"""What int8 costs a `frozen` member: out-of-fold macro-F1 on 8,000 posts, over three seeds.

python benchmarks/embedding_quality.py POLAR MODEL...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from inputs import POLAR, read_posts

from tailfold.data.guessing import Guesser
from tailfold.evaluation.f1 import macro_f1
from tailfold.members.embeddings import EmbeddingStore
from tailfold.members.frozen import Frozen
from tailfold.members.protocol import Inputs

posts = read_posts(Path(sys.argv[1])).drop_duplicates("group")
posts = posts.sample(min(8000, len(posts)), random_state=0).reset_index(drop=True)
for model in sys.argv[2:]:
    for int8 in (False, True):
        settings, scores = Frozen(kind="frozen", model=model, int8=int8), []
        with TemporaryDirectory() as scratch:
            store = EmbeddingStore(Path(scratch), "only")
            inputs = Inputs(Guesser.fit(posts), embeddings=store)
            for seed in range(3):
                oof = settings.train(posts, POLAR, seed, Path(scratch, str(seed)), inputs).scored[0]
                scores.append(macro_f1("binary", POLAR.targets(posts)[:, :1], oof[:, :1] >= 0.5))
        print(f"{model}, int8: {int8}: macro-F1 {np.mean(scores):.4f}", flush=True)
