"""Offline, data-versioned reproduction of medical hallucination studies."""
