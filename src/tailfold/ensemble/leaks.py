"""Telling scores that come from a model trained on the same posts."""

import numpy as np

from tailfold.errors import UserError

_PERFECT = 0.995
_FEWEST = 20  # posts of each class, for a label's AUC to count


def refuse_leak(
    member: str,
    train: np.ndarray,
    dev: np.ndarray,
    train_targets: np.ndarray,
    dev_targets: np.ndarray,
) -> None:
    if sign := sign_of_leak(train, train_targets, dev, dev_targets):
        raise UserError(
            f"{member} looks too good to be out-of-fold: {sign}. Score each train post with a "
            f"model that has not seen it or, if you did, set members.{member}.trusted to true"
        )


def sign_of_leak(
    train: np.ndarray, train_targets: np.ndarray, dev: np.ndarray, dev_targets: np.ndarray
) -> str | None:
    """Why the scores on train look too good to be out-of-fold, if they do."""
    on_train, _ = _auc(train, train_targets)
    on_dev, doubt = _auc(dev, dev_targets)
    judged = np.isfinite(on_train)
    if (both := judged & np.isfinite(on_dev)).any():
        seen, unseen = on_train[both].mean(), on_dev[both].mean()
        noise = np.linalg.norm(doubt[both]) / both.sum()
        if 1 - seen < (1 - unseen) / 2 and seen - unseen > 2 * noise:
            return f"its AUC is {seen:.3f} on train, but {unseen:.3f} on dev"
    elif judged.any() and on_train[judged].mean() >= _PERFECT:
        return f"its AUC on train is {on_train[judged].mean():.3f}"
    return None


def _auc(scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's area under the ROC curve, and an upper bound on its standard error."""
    from sklearn.metrics import roc_auc_score  # a second that most ensembles need not wait

    auc, doubt = np.full((2, scores.shape[1]), np.nan)
    for label, (score, target) in enumerate(zip(scores.T, targets.T, strict=True)):
        known = np.isfinite(score) & np.isfinite(target)
        yes, no = (target[known] == 1).sum(), (target[known] == 0).sum()
        if min(yes, no) >= _FEWEST:
            auc[label] = roc_auc_score(target[known], score[known])
            doubt[label] = np.sqrt(max(auc[label] * (1 - auc[label]), 0) / min(yes, no))
    return auc, doubt
