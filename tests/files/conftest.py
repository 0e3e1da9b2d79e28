import pytest

from itemstream.files.layout import Layout
from itemstream.files.reader import open_records
from itemstream.records.decode import Decoder
from itemstream.settings import InputSettings, Settings


@pytest.fixture
def baskets_in(tmp_path):
    """Each record's items, in a file of this content."""

    def read(content, name="data.csv", reading=None, **layout):
        (path := tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        settings = Settings(input=InputSettings(**reading or {}))
        with open_records(str(path), Layout(**layout), settings) as file:
            decode = Decoder(file.settings.input).decode
            return [decode(value)[0] for lines in file.batches for value in lines.values]

    return read
