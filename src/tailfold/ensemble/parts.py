"""A label that marks the presence of something holds if any part of the post has it."""

import numpy as np
from scipy.special import expit, logit

from tailfold.data.sentences import Part
from tailfold.tasks import Tasks

# In log-odds. The less a part is like a post, the more false alarms it raises.
_MARGINS = {Part.SENTENCE: 0.1, Part.PAIR: 0.3, Part.CLAUSE: 0.6, Part.WINDOW: 1.1}
_MANY = 128  # parts. Past it, a part's odds are shared out, so that false alarms do not pile up.


def strongest(
    whole: np.ndarray,
    parts: np.ndarray,
    post: np.ndarray,
    kind: np.ndarray,
    tasks: Tasks,
    columns: list[str],
) -> np.ndarray:
    """In `columns`, the highest probability among each post and its parts.

    Probabilities are (posts or parts, labels) and conditional on the gate.
    `post` and `kind` are each part's.
    """
    wanted = np.isin(tasks.columns, columns)
    margin = np.array([_MARGINS[each] for each in Part])[kind]
    margin += np.log(np.maximum(np.bincount(post)[post] / _MANY, 1))
    parts = np.where(wanted, expit(logit(parts) - margin[:, None]), whole[post])
    # Joint probabilities, since a harmless sentence may be sure what kind of harm it would be.
    joint = tasks.unconditional(whole)
    np.fmax.at(joint, post, tasks.unconditional(parts).astype(joint.dtype))
    result, rows = whole.copy(), np.unique(post)
    for task in tasks:
        gate = joint[rows, tasks.columns.index(task.gate)] if task.gate else np.ones(len(rows))
        for label in np.arange(len(wanted))[tasks.span(task)][wanted[tasks.span(task)]]:
            result[rows, label] = (joint[rows, label] / gate.clip(min=1e-30)).clip(max=1)
    return np.where(np.isnan(result), whole, result)
