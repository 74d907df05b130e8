"""Gives Jinja templates and page scripts the functions of `core/language`."""

import json
import re
from collections.abc import Iterator

from jinja2 import Environment
from markupsafe import Markup, escape

from simulator.core.language import current_catalogue, current_language, tr, translate

_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_CALL = re.compile(rf"\btr\(\s*({_TEXT})|\btrPlural\(\s*({_TEXT}),\s*({_TEXT})")
_SCRIPT = """\
function tr(template, values = {}) {
  return (TRANSLATIONS[template] ?? template).replace(/\\{(\\w+)\\}/g, (_, name) =>
    typeof values[name] === "number" ? values[name].toLocaleString("en") : values[name]);
}
function trPlural(one, many, n, values = {}) {
  return tr(n === 1 ? one : many, { ...values, n });
}
"""


def install_messages(environment: Environment) -> None:
    """The language is read as a page is rendered, so one environment serves every reader."""
    environment.globals.update(
        tr=_tr, tr_plural=_tr_plural, translate=translate, current_language=current_language
    )
    environment.filters["translate"] = translate


def script_messages(*scripts: str) -> str:
    """JavaScript that defines `tr` and `trPlural` for the sentences in these scripts. It goes before them."""
    known = catalogue.translations if (catalogue := current_catalogue()) else {}
    used = {source for script in scripts for forms in script_templates(script) for source in forms}
    table = json.dumps({source: known[source] for source in sorted(used & known.keys())}, ensure_ascii=False)
    return "const TRANSLATIONS = " + table.replace("<", r"\u003c") + ";\n" + _SCRIPT


def script_templates(script: str) -> Iterator[tuple[str, ...]]:
    """Each call's template, or its singular and plural."""
    for call in _CALL.finditer(script):
        yield tuple(json.loads(text) for text in call.groups() if text)


def _tr(template: str, /, **values: object) -> Markup:
    """A value that is markup, such as a link, stays markup. All else is escaped."""
    markup = {name: value for name, value in values.items() if isinstance(value, Markup)}
    # No stored text holds a lone surrogate, so none can pose as the place of a markup value.
    places = {name: f"\ud800{name}\ud801" for name in markup}
    text = str(escape(tr(template, **values | places)))
    for name, value in markup.items():
        text = text.replace(places[name], value)
    return Markup(text)


def _tr_plural(one: str, many: str, n: float, /, **values: object) -> Markup:
    return _tr(one if n == 1 else many, n=n, **values)
