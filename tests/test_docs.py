import doctest
from pathlib import Path

import pytest

from itemstream.config import _DEFAULTS
from itemstream.metrics import Metrics

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_examples_run(page):
    result = doctest.testfile(str(ROOT / page), module_relative=False)
    assert result.attempted
    assert not result.failed


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in _DEFAULTS if f"`{name}`" not in page] == []


def test_every_metric_is_documented():
    page = (ROOT / "docs/worker.md").read_text()
    assert [each.name for each in Metrics().registry.collect() if each.name not in page] == []
