"""The experiments: one module per stage of dvc.yaml."""
