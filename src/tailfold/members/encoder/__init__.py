"""Running a pretrained encoder fast: what `finetune` and `frozen` members share."""
