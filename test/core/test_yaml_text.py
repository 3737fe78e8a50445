"""The YAML reader that rigs, parameter files and tables share."""

import pytest

from wpm_ros import ConfigError
from wpm_ros.core.yaml_text import parse_yaml


def test_scalars_stay_text_only_when_asked():
    content = b"a: [NO, 010]\nb: &b {c: 1}\nd: {<<: *b}"
    assert parse_yaml(content, "f", as_text=True) == {"a": ["NO", "010"], "b": {"c": "1"}, "d": {"c": "1"}}
    assert parse_yaml(content, "f")["a"] == [False, 8]


def test_deep_nesting_is_refused_and_does_not_crash():
    with pytest.raises(ConfigError, match=r"^f"):
        parse_yaml(b"[" * 20_000 + b"]" * 20_000, "f")
