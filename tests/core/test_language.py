import asyncio
import subprocess
import sys

import pytest
from jinja2 import Environment
from markupsafe import Markup

from simulator.core.language import in_language, language_named, tr, translate
from simulator.core.language.catalogue import Catalogue
from simulator.core.timing.eventloop import in_thread
from simulator.views.html.messages import install_messages, script_messages
from tests.support.catalogue import Marked, catalogue_text, fits

STORED = {
    "Cannot read {path}.": "{path} を読めません。",
    "Did you mean `{word}`?": "`{word}` ですか？",
    "{n:,} of {total:,} failed: {why}": "{total} 件中 {n} 件が失敗: {why!t}",
    "The reply was: {text}": "応答: {text}",
    "{name} gave no reply.": "応答がないのは {name} です。",
    "no reply in time": "時間切れです",
    "{label}, max": "{label!t}（最大）",
}


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Cannot read a. b.txt. Did you mean `c`?", "a. b.txt を読めません。`c` ですか？"),
        ("v1: 1,200 of 3,000 failed: no reply in time", "v1: 3,000 件中 1,200 件が失敗: 時間切れです"),
        (
            "a: no reply in time.\n  b: no reply in time; Other.",
            "a: 時間切れです。\n  b: 時間切れです。Other.",
        ),
        ("s.yaml: v2 gave no reply.", "s.yaml: 応答がないのは v2 です。"),
        ("The reply was: no reply in time", "応答: no reply in time"),
        ("The reply was: {x} Sorry. Try later.", "応答: {x} Sorry. Try later."),
        ("HTTP 400: tokens, max", "HTTP 400: tokens, max"),
        ("some of many failed: x", "some of many failed: x"),
    ],
)
def test_stored_english_is_read_back_and_other_text_is_kept(stored, shown):
    catalogue = Catalogue(catalogue_text([Marked((source,), "x.py", True) for source in STORED], STORED))
    assert catalogue.translate(stored) == shown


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
