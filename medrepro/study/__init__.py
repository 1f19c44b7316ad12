"""A study as a whole: its params, the checks on them, and the settings, links and dvc.yaml that follow from them."""
