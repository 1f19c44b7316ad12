"""Sources of clinical cases."""
