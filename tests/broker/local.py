"""Apache Kafka on a local JVM, from the jars in pom.xml. `make kafka` runs this module."""

import contextlib
import fcntl
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from broker import CLUSTER_ID, properties

POM = Path(__file__).with_name("pom.xml")
JARS = POM.parents[2] / ".cache" / f"kafka-{zlib.crc32(POM.read_bytes()):08x}"
START_SECONDS = 120


class BrokerError(Exception):
    pass


def what_is_missing():
    """What must be installed before a local broker can start, or None."""
    if _java_version() < 17:
        return "Java 17 or later, and Maven"
    return None if JARS.exists() or shutil.which("mvn") else "Maven"


class Jvm:
    """The broker's process, which a test may freeze or restart."""

    def __init__(self, command, log):
        self._command, self._log = command, log
        self.process = None

    def start(self):
        with self._log.open("w") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=output)
        _wait_until_started(self.process, self._log)

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()

    def freeze(self, seconds):
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def local_broker(port, controller_port, quick=True, extra=None, formatting=()):
    """Run a broker, and give its address and `Jvm`. Its data is deleted afterwards."""
    for each in (port, controller_port):
        try:
            socket.create_server(("127.0.0.1", each)).close()
        except OSError as error:
            raise BrokerError(f"cannot listen on port {each}: {error.strerror}") from None
    # Without the optimising compiler it starts sooner, and leaves the cores to the worker.
    java = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-cp", f"{_resolve_jars()}/*"]
    with tempfile.TemporaryDirectory(prefix="itemstream-kafka-") as folder:
        config, log = Path(folder, "server.properties"), Path(folder, "broker.log")
        settings = properties(port, controller_port, quick=quick) | {"log.dirs": f"{folder}/data"}
        settings |= extra or {}
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        _run(
            [
                *java,
                "kafka.tools.StorageTool",
                "format",
                "-t",
                CLUSTER_ID,
                "-c",
                config,
                *formatting,
            ]
        )
        jvm = Jvm([*java, "kafka.Kafka", config], log)
        try:
            jvm.start()
            yield f"127.0.0.1:{port}", jvm
        finally:
            jvm.stop()


def _java_version():
    if not shutil.which("java"):
        return 0
    report = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    match = re.search(r'version "(\d+)', report)
    return int(match[1]) if match else 0


def _resolve_jars():
    JARS.parent.mkdir(exist_ok=True)
    with (JARS.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not JARS.exists():
            with tempfile.TemporaryDirectory(dir=JARS.parent) as folder:
                jars = Path(folder, "jars")
                goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
                _run(["mvn", "-B", "-q", "-f", POM, *goal, f"-DoutputDirectory={jars}"])
                jars.rename(JARS)
    return JARS


def _run(command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise BrokerError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")


def _wait_until_started(jvm, log):
    deadline = time.monotonic() + START_SECONDS
    while "Kafka Server started" not in (text := log.read_text()):
        if jvm.poll() is not None or time.monotonic() > deadline:
            raise BrokerError(f"the broker did not start:\n{text[-3000:]}")
        time.sleep(0.1)


def main(port):
    if missing := what_is_missing():
        sys.exit(f"To run Apache Kafka without Docker, install {missing}.")
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    try:
        with local_broker(port, port + 1) as (address, jvm):
            print(f"Apache Kafka is ready on {address}. Ctrl-C stops it.", flush=True)
            sys.exit(f"The broker exited with status {jvm.process.wait()}.")
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(int(sys.argv[1]))
