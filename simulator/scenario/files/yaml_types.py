"""Sets ruamel up to build the values that JSON has, and to leave `no`, `0600001` and dates as text."""

import re
from typing import Any

from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from simulator.core.language import english
from simulator.scenario.values import NumberOrText, WrittenFloat

_YAML = "tag:yaml.org,2002:"
_NUMBER_OR_TEXT = _YAML + "number-or-text"
# A leading zero marks a postcode or an id, so no pattern takes one.
_PATTERNS = {
    _YAML + "null": r"(?i:null|~|)",
    _YAML + "bool": r"(?i:true|false)",
    _YAML + "int": r"0|-?[1-9][0-9]{0,17}",
    _YAML + "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?",
    _NUMBER_OR_TEXT: r"[-+]?(?:(?:0|[1-9][0-9]{0,19})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?",
    _YAML + "merge": "<<",
}
_RESOLVERS = [(tag, re.compile(rf"(?:{pattern})\Z")) for tag, pattern in _PATTERNS.items()]


class RefusedYaml(MarkedYAMLError):
    """Valid YAML that is not accepted. `problem` is a whole message, and quotes no value."""

    def __init__(self, problem: str, node: Any) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class TooManyMerges(Exception):
    pass


class Resolver(VersionedResolver):
    @property
    def versioned_resolver(self) -> Any:
        """The same patterns for every YAML version. The key None means any first character."""
        return {None: _RESOLVERS}


class Constructor(SafeConstructor):
    merges_left = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._flattened: dict[Any, bool] = {}

    def flatten_mapping(self, node: Any) -> None:
        """Limits ruamel's merging, which copies repeated keys and accepts a mapping merged into itself."""
        if node in self._flattened:
            if not self._flattened[node]:
                raise RecursionError
            self._count_merged(node)
            return
        self._flattened[node] = False
        self._make_keys_text(node)
        super().flatten_mapping(node)
        if node.merge:
            node.value, node.merge = list({pair[0].value: pair for pair in node.value}.values()), None
        self._flattened[node] = True
        self._count_merged(node)

    def _count_merged(self, node: Any) -> None:
        self.merges_left -= len(node.value)
        if self.merges_left < 0:
            raise TooManyMerges

    def _make_keys_text(self, node: Any) -> None:
        """Also finds a repeated key: ruamel misses one beside `<<`, and its message quotes both values."""
        pairs: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise RefusedYaml(
                    english('text that starts with `{{{{` needs quotes, as in "{{{{ name }}}}".'), key
                )
            if _text(self, key) in pairs:
                raise RefusedYaml(english("the key `{value}` appears twice. Keep one.", value=key.value), key)
            tag = key.tag if key.tag == _YAML + "merge" else _YAML + "str"
            pairs[_text(self, key)] = (ScalarNode(tag, key.value, key.start_mark), value)
        node.value = list(pairs.values())


def _text(constructor: Constructor, node: Any) -> str:
    # JSON writes an emoji as two escapes, which YAML readers do not join.
    return str(constructor.construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")


def _refuse_tag(_: Constructor, node: Any) -> None:
    raise RefusedYaml(english("YAML tags are not read. Put quotes around text that starts with `!`."), node)


Constructor.add_constructor(None, _refuse_tag)
Constructor.add_constructor(_YAML + "float", lambda self, node: WrittenFloat(_text(self, node)))
Constructor.add_constructor(_YAML + "int", lambda self, node: int(_text(self, node)))
Constructor.add_constructor(_NUMBER_OR_TEXT, lambda self, node: NumberOrText(_text(self, node)))
for _name in ("str", "merge", "binary", "timestamp"):
    Constructor.add_constructor(_YAML + _name, _text)
Constructor.add_constructor(_YAML + "set", SafeConstructor.construct_yaml_map)
for _name in ("omap", "pairs"):
    Constructor.add_constructor(_YAML + _name, SafeConstructor.construct_yaml_seq)
