"""What can be checked of the deployment without a container engine: `make check-deploy`."""

import json
import subprocess
from pathlib import Path

import pytest

from image import Image

ROOT = Path(__file__).parents[2]


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def run():
    return output_of


@pytest.fixture(scope="session")
def services():
    return json.loads(output_of("docker-compose", "config", "--format", "json"))["services"]


@pytest.fixture(scope="session")
def image():
    with Image() as built:
        yield built
