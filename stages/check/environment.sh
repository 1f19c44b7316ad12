#!/bin/sh
# Stages start the `python` on PATH, which may be missing, or too old to say so itself.
python -c 'import sys, importlib.util as u; sys.exit(sys.version_info < (3, 11) or not u.find_spec("pandera"))' 2>/dev/null && exit
echo "error: the environment that medrepro is installed in is not active. Activate it: source .venv/bin/activate" >&2
exit 1
