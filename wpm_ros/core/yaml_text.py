"""The one reader of YAML, for rigs, parameter files and tables. It imports nothing but PyYAML."""

from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import Resolver

from wpm_ros.core.errors import ConfigError

MAX_FILE_BYTES = 64 * 2**20


class YamlMapping(dict[Any, Any]):
    """A mapping that knows the line on which it starts."""

    line = 0


def read_yaml(path: Path, *, as_text: bool = False, unique_keys: bool = False) -> Any:
    """The content of a YAML file. Raises ConfigError, which names the file and the line.

    With `as_text`, every scalar stays a string until its own type is known, since YAML's guesses make `NO` a boolean,
    `010` eight and `1e-3` a string. With `unique_keys`, a key that is given twice is refused.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    return parse_yaml(content, str(path), as_text=as_text, unique_keys=unique_keys)


def parse_yaml(content: bytes, source: str, *, as_text: bool = False, unique_keys: bool = False) -> Any:
    """As `read_yaml`, for bytes that messages call `source`."""
    try:
        return _Loader(content, as_text=as_text, unique_keys=unique_keys).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{source}:{line}: not valid YAML: {error.problem}{invisible_cause(content)}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{source}: not a YAML text in UTF-8: {str(error).splitlines()[0]}") from None


def invisible_cause(content: bytes) -> str:
    """A clause that names a pasted tab or no-break space, which an editor does not show. Empty if there is none."""
    for number, line in enumerate(content.splitlines(), 1):
        for character, name in ((b"\t", "a tab"), ("\N{NO-BREAK SPACE}".encode(), "a no-break space")):
            if character in line.partition(b"#")[0]:
                return f"; line {number} has {name}, where YAML needs plain spaces"
    return ""


class _Loader(Composer, CParser, SafeConstructor, Resolver):
    """libyaml's fast parser under Python's composer, where deep nesting is an exception and not a crash."""

    def __init__(self, content: bytes, *, as_text: bool, unique_keys: bool) -> None:
        CParser.__init__(self, content)
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        Resolver.__init__(self)
        self._unique_keys = unique_keys
        if as_text:
            self.yaml_implicit_resolvers = {"<": Resolver.yaml_implicit_resolvers["<"]}

    def numbered_mapping(self, node: yaml.MappingNode) -> YamlMapping:
        seen = set()
        for key, _ in node.value if self._unique_keys else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = YamlMapping(self.construct_mapping(node, deep=True))
        mapping.line = node.start_mark.line + 1
        return mapping


_Loader.add_constructor(Resolver.DEFAULT_MAPPING_TAG, _Loader.numbered_mapping)  # type: ignore[type-var]
yaml.SafeDumper.add_representer(YamlMapping, yaml.SafeDumper.represent_dict)
