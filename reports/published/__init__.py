"""The papers' printed figures, each with its source. They are never mixed with ours."""
