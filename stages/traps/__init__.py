"""MedVH: questions built to draw a hallucination, each beside a control."""
