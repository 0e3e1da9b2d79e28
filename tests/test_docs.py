import doctest
import re
from pathlib import Path

import pytest

from itemstream.config import _DEFAULTS
from itemstream.metrics.catalogue import Metrics

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/queries.md"])
def test_the_examples_run(page):
    result = doctest.testfile(str(ROOT / page), module_relative=False)
    assert result.attempted
    assert not result.failed


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in _DEFAULTS if f"`{name}`" not in page] == []


def test_the_table_of_metrics_is_the_catalogues():
    table = "\n".join(Metrics().table())
    assert f"\n\n{table}\n\n" in (ROOT / "docs/metrics.md").read_text(), "itemstream schema metrics"


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, (page.name, name, anchor)
