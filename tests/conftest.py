import os
import subprocess
import sys
from pathlib import Path

import pytest

from broker import free_ports
from broker.container import container_broker, docker_runs
from broker.local import local_broker, what_is_missing
from registry import Registry


@pytest.fixture(scope="session")
def no_kafka():
    """What to do without a broker."""
    return pytest.fail if os.environ.get("ITEMSTREAM_REQUIRE_KAFKA") else pytest.skip


@pytest.fixture(scope="session")
def broker(no_kafka):
    """The address of a real Apache Kafka."""
    if address := os.environ.get("ITEMSTREAM_TEST_BROKER"):
        yield address
    elif docker_runs():
        with container_broker(*free_ports(2)) as address:
            yield address
    elif missing := what_is_missing():
        no_kafka(
            f"these tests need Apache Kafka: install Docker, or {missing}; "
            "or set ITEMSTREAM_TEST_BROKER to a broker's address"
        )
    else:
        with local_broker(*free_ports(2)) as (address, _):
            yield address


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not (folder := os.environ.get("ITEMSTREAM_DATA")):
        pytest.skip("set ITEMSTREAM_DATA to test on real data sets (see docs/benchmarks.md)")
    return Path(folder)


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("ITEMSTREAM_") and "__" in name:
            monkeypatch.delenv(name)


@pytest.fixture
def itemstream():
    """Run the command to its end."""

    def run(*arguments, stdin=""):
        command = [sys.executable, "-m", "itemstream", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=180)

    return run
