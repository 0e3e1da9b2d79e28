import os
import subprocess
import sys
from pathlib import Path


def test_the_properties_hold_with_numbas_bounds_checks_on():
    """Kernels do not check their indices, so an overrun could pass unseen in the ordinary run.

    Slices are clamped, not checked, so the guards before them have tests of their own.
    """
    names = "mining/test_properties mining/test_examples mining/test_budget"
    names += " classify/test_models classify/test_paper"
    tests = [Path(__file__).parent / f"{name}.py" for name in names.split()]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *tests],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
