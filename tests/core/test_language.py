import asyncio
import json
import pickle
import subprocess
import sys

import pytest
from jinja2 import Environment
from markupsafe import Markup

from simulator.core.language import (
    about,
    english,
    english_template,
    in_language,
    joined,
    language_named,
    tr,
    translate,
)
from simulator.core.language.catalogue import Catalogue
from simulator.core.language.stored import decode_whole, encode_whole
from simulator.core.masking.redaction import Redactor
from simulator.core.records import Check
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError
from simulator.views.html.messages import install_messages, script_messages
from tests.support.catalogue import Marked, catalogue_text, fits

TRANSLATIONS = {
    "Cannot read {path}.": "{path} を読めません。",
    "Did you mean `{word}`?": "`{word}` ですか？",
    "{n:,} of {total:,} failed: {why}": "{total} 件中 {n} 件が失敗: {why}",
    "The reply was: {text}": "応答: {text}",
    "no reply in time": "時間切れです",
}
CATALOGUE = Catalogue(catalogue_text([Marked((text,), "x.py", True) for text in TRANSLATIONS], TRANSLATIONS))
LATE = english("no reply in time")
FAILED = english("{n:,} of {total:,} failed: {why}", n=1200, total=3000, why=LATE)


@pytest.mark.parametrize(
    ("sentence", "in_english", "in_japanese"),
    [
        (
            english("Cannot read {path}.", path="a. b.txt")
            + " "
            + english("Did you mean `{word}`?", word="c"),
            "Cannot read a. b.txt. Did you mean `c`?",
            "a. b.txt を読めません。`c` ですか？",
        ),
        (
            about("v1", FAILED),
            "v1: 1,200 of 3,000 failed: no reply in time",
            "v1: 3,000 件中 1,200 件が失敗: 時間切れです",
        ),
        (
            joined(["a: " + LATE + ".", about("b", ValueError(LATE)) + "; Other."], "\n  "),
            "a: no reply in time.\n  b: no reply in time; Other.",
            "a: 時間切れです。\n  b: 時間切れです。Other.",
        ),
        (
            english("The reply was: {text}", text="no reply in time"),
            "The reply was: no reply in time",
            "応答: no reply in time",
        ),
        (english_template("The reply was: {text}").format(text="{x}"), "The reply was: {x}", "応答: {x}"),
        (
            "The reply was: what a bot wrote",
            "The reply was: what a bot wrote",
            "The reply was: what a bot wrote",
        ),
    ],
)
def test_a_sentence_is_plain_english_and_keeps_its_values_on_every_way(sentence, in_english, in_japanese):
    raised = str(pickle.loads(pickle.dumps(InputError(sentence))))
    message = encode_whole(Check(check="c", passed=False, detail=sentence))
    assert json.loads(message)["detail"] == in_english
    for arrived in (sentence, raised, decode_whole(message, Check).detail):
        assert (arrived, CATALOGUE.translate(arrived)) == (in_english, in_japanese)


@pytest.mark.parametrize(
    "sentence",
    [
        english("The reply was: {text}", text="no such key: known-to-the-run"),
        english("The reply was: {text}", text="x " * 240 + "known-to-the-run, and more"),
        about("Authorization: Bearer", "x") + ' {"password": "' + english("{text}", text="Zq81known7") + '"}',
    ],
)
def test_a_masked_sentence_keeps_no_key_among_its_values(sentence):
    masked = Redactor(["known-to-the-run"]).detail(sentence)
    assert "known" not in masked + CATALOGUE.translate(masked)
    assert b"known" not in encode_whole(Check(check="c", passed=False, detail=masked))
    assert "The reply" not in CATALOGUE.translate(masked)


@pytest.mark.parametrize("translation", ["{n} 件", "{n} {name} {other}", "{n:,} {name}", "{n} {name"])
def test_a_translation_with_other_values_does_not_fit(translation):
    assert fits(("{n:,} of {name}",), "{name!t} の {n}") and not fits(("{n:,} of {name}",), translation)


def test_languages_are_known_by_their_usual_names():
    assert {language_named(name) for name in ("ja", "JA-jp", "ja_JP.UTF-8", "Japanese", "日本語")} == {"ja"}
    assert {language_named(name) for name in ("Javanese", "fr", "", None)} == {None}


async def test_two_readers_at_once_keep_their_own_languages_in_threads():
    async def read(language):
        with in_language(language):
            await asyncio.sleep(0)
            return await in_thread(lambda: (tr("Interrupted."), translate("Timed out")))

    assert await asyncio.gather(read("ja"), read("en")) == [
        ("中断しました。", "タイムアウト"),
        ("Interrupted.", "Timed out"),
    ]


def test_pages_escape_values_and_scripts_get_only_their_own_sentences():
    install_messages(environment := Environment(autoescape=True))
    page = environment.from_string('{{ tr("Report: {file}", file=file) }}')
    with in_language("ja"):
        assert page.render(file="<b>") == "レポート: &lt;b&gt;"
        assert page.render(file=Markup("<b>")) == "レポート: <b>"
        assert script_messages('tr("Interrupted.")').startswith(
            'const TRANSLATIONS = {"Interrupted.": "中断しました。"};'
        )


def test_english_reads_no_catalogue():
    code = "import sys, simulator.cli.commands as c; c.tr('Error'); assert 'polib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
