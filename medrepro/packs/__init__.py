"""What `pack` and `replay` are made of."""
