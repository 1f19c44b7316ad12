"""ClinHallu's stage-wise diagnosis: swap reference stages into a model's trace to see where its errors begin."""
