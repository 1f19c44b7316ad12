"""Hallucination detectors, with the controls that tell whether they work."""
