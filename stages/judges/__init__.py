"""The measurement of judges against the labels of people."""
