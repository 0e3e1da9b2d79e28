import pytest

from kafka_worker.rig import Rig


@pytest.fixture
def rig(broker, tmp_path):
    rig = Rig(broker, tmp_path)
    yield rig
    rig.close()
