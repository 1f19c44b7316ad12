"""What stages are built from: their declarations, their paths, their calls and their evidence."""
