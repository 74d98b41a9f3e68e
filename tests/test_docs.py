import re
from pathlib import Path

import pytest

from asktwice.graphs.methods import METHODS
from asktwice.graphs.regimes import REGIMES
from asktwice.state.options import Options
from docs.draw_graphs import PAGE, redrawn

ROOT = Path(__file__).parent.parent


def test_every_graph_has_a_picture_that_matches_the_code():
    page = PAGE.read_text("utf-8")
    assert set(re.findall(r"<!-- graph: (\S+) -->", page)) == {*METHODS, *REGIMES, "grounded", "claims", "auto"}
    assert redrawn(page) == page, "run: python docs/draw_graphs.py"


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert [name for name in Options.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
