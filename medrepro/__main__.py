"""`python -m medrepro` is the `medrepro` command. The stages of dvc.yaml start this way."""

from medrepro.cli import main

main()
