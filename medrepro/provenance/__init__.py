"""What `audit`, `verify` and `diff` share: the lock file, the files that it hashes, and the numbers."""
