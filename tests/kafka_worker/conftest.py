import pytest

from kafka_worker.rig import Rig


@pytest.fixture
def rig(broker, tmp_path):
    rig = Rig(broker, tmp_path)
    yield rig
    rig.close()
    for log in sorted(tmp_path.glob("*.log")):
        print(log.read_text())  # shown if the test has failed
