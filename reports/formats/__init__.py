"""A report's chapters as files: one module per format, each with its own escaping."""
