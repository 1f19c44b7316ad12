"""Sources of texts to fact-check."""
