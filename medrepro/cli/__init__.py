"""What `medrepro` runs beside the pipeline. None of it changes a stage's outputs in the study."""
