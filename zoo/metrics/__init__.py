"""The torchmetrics that validation, `evaluate` and `reproduce` all use."""
