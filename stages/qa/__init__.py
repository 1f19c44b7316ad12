"""Plain question answering."""
