"""Hashes, settings and tables: how everything reaches the disk and comes back checked."""
