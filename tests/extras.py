from importlib.util import find_spec

import pytest


def needs(package):
    """Skips without importing it: Ray and vLLM read their settings on import."""
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")
