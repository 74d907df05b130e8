"""The Japanese catalogue matches the source. `python -m tests.support.catalogue` brings it up to date."""

from string import Formatter

import pytest

from simulator.core.language.catalogue import catalogue_of
from tests.support.catalogue import PACKAGE, catalogue_text, fits, marked_sentences, read_translations

PO = PACKAGE / "locale" / "ja.po"


@pytest.fixture(scope="module")
def sentences():
    return marked_sentences()


@pytest.fixture(scope="module")
def translations():
    return read_translations(PO)


def test_every_call_has_a_template_and_its_values(sentences):
    assert [marked.fault for marked in sentences if marked.fault] == []


def test_no_translation_is_missing(sentences, translations):
    assert [m.forms[0] for m in sentences if m.forms and m.forms[0] not in translations] == []


def test_no_entry_is_stale(sentences, translations):
    assert translations.keys() - {marked.forms[0] for marked in sentences if marked.forms} == set()
    assert PO.read_text(encoding="utf-8") == catalogue_text(sentences, translations)


def test_translations_have_the_values_of_their_templates(sentences, translations):
    translated = [marked.forms for marked in sentences if marked.forms and marked.forms[0] in translations]
    assert [forms for forms in translated if not fits(forms, translations[forms[0]])] == []


def test_each_stored_sentence_is_read_back_as_its_own_template(sentences):
    catalogue, misread = catalogue_of("ja"), []
    for form in {form for marked in sentences if marked.stored for form in marked.forms}:
        fields = [(name, spec) for _, name, spec, _ in Formatter().parse(form) if name]
        values = {name: 1234 + i if spec else f"<{name} 値>" for i, (name, spec) in enumerate(fields)}
        values |= {
            name: "First token" for name in values if f"{{{name}!t}}" in catalogue.translations.get(form, "")
        }
        if catalogue.translate(form.format_map(values)) != catalogue.format(form, values):
            misread.append(form)
    assert misread == []
