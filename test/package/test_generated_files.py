import re

import pytest

from generators import ROOT, generated_files, reference
from wpm_ros.sensors.kinds import KINDS


@pytest.fixture(scope="module")
def files():
    return generated_files()


def test_generated_files_are_up_to_date(files):
    stale = [path for path, text in files.items() if not path.exists() or path.read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def test_the_plugin_holds_nothing_else(files):
    assert {path for path in (ROOT / "resource/usd_plugin").rglob("*") if path.is_file()} <= set(files)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.config_type.__name__)
def test_every_attribute_of_every_kind_is_in_the_reference(kind):
    pages = [set(re.findall(r"^\| `(\S+)`", text, re.MULTILINE)) for text in reference.files().values()]
    assert any(set(kind.config_type.declarations()) <= names for names in pages)
