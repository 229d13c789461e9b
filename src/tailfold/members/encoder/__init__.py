"""What `finetune` and `frozen` members share."""
