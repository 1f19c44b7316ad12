"""Reports, made from the artifacts alone."""
