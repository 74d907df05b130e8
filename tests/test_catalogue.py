"""The Japanese catalogue matches the source. `python -m tests.support.catalogue` brings it up to date."""

import pytest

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
