import re
from pathlib import Path

import pytest

from agent_lib.agents.catalogue import CATALOGUE
from tests.support.specs import configured

DOCS = Path(__file__).parents[3] / "docs"


def test_the_catalogue_page_lists_every_entry_and_option():
    sections = re.findall(
        r"^## (\w+)\n(.*?)(?=^## |\Z)", (DOCS / "catalogue.md").read_text(), re.M | re.S
    )
    listed = {kind: set(re.findall(r"^\| `(\w+)`", body, re.M)) for kind, body in sections}

    assert listed == {
        kind: entry.model_fields.keys() - {"type"} for kind, entry in CATALOGUE.items()
    }


@pytest.mark.parametrize("page", ["agents.md", "catalogue.md"])
def test_the_examples_run(page):
    toml = "\n".join(re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.S))
    with configured(toml) as hookline:
        runs = [hookline.ask(name, "Say 7") for name in hookline.settings.agents]

    assert {run.status for run in runs} == {"completed"}
