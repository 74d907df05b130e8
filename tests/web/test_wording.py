"""What someone who never sees a terminal is told, and what Run again brings back. No browser is needed."""

import re

import pytest

from simulator.analysis.compare.result import compare_runs
from simulator.core.language import english, in_language, translate, worded
from simulator.core.language.catalogue import catalogue_of
from simulator.scenario.behaviours import Behaviours
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.model import LlmSettings, Scenario, StopSettings, TargetSettings
from simulator.store.folder import RunFolder
from simulator.web.read.library import library_of
from simulator.web.read.trends import trend_of
from simulator.web.setup.labels import BEHAVIOURS, LABELS
from simulator.web.setup.mistakes import in_form_words
from simulator.web.setup.practice import practice_dsl
from simulator.web.wording import in_page_words
from tests.jobs.test_answers import RIGHT, SOURCED, graded_run
from tests.support.catalogue import marked_sentences
from tests.support.dify import FakeDify
from tests.web.conftest import in_shared_loop, job_state
from tests.web.read_support import add_run, words_of
from tests.web.test_setup import NOWHERE, form_for, post

pytestmark = in_shared_loop


async def test_every_key_has_a_label():
    sections = {"target": TargetSettings, "llm": LlmSettings, "load": LoadSettings, "stop": StopSettings}
    keys = {f"{name}.{key}" for name, section in sections.items() for key in section.model_fields}
    keys |= Scenario.model_fields.keys() - {*sections, "ask", "judge"}
    assert keys - LABELS.keys() == {"name"}
    assert BEHAVIOURS.keys() == Behaviours.model_fields.keys()


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Raise `stop.max_turns`.", "Raise “Most turns”."),
        ("It is slow. Use --workers. Then `resume` it.", "It is slow. Then “Resume” it."),
        ("Check `api_key`. Set `stream: true`.", "Check “API key”."),
        ("It repeats. Set `stop.repeats: 0`.", "It repeats."),
        (
            "The bot said {reply}. Start `doppelsim serve`.",
            "The bot said a. Use `llm` --x. Start `doppelsim serve`.",
        ),
    ],
)
async def test_our_advice_names_the_page_and_a_reply_stays_as_it_is(said, shown):
    with in_language("en"), worded(in_page_words):
        assert translate(english(said, reply="a. Use `llm` --x")) == shown


@pytest.mark.parametrize(("lang", "label"), [("en", "“The model's URL”"), ("ja", "「モデルの URL」")])
async def test_a_failure_of_the_model_names_its_field(lang, label):
    said = "The model `{model}` fails every request ({detail}). Check the provider, and `{key}.url`."
    with in_language(lang), worded(in_page_words):
        assert label in translate(english(said, model="m", detail="HTTP 500", key="llm"))


@pytest.mark.parametrize("lang", ["en", "ja"])
async def test_advice_on_workers_or_expectations_leaves_what_the_page_can_follow(lang):
    templates = {mark.forms[0] for mark in marked_sentences() if mark.forms}
    # One that begins with a flag is about a command line.
    advice = [text for text in templates if re.search(r"(?<=.)(--workers|--dask)|`expect`", text)]
    about_runs = [text for text in advice if re.search("machine|simulator|ports|repl(y|ies)", text)]
    assert len(about_runs) >= 6
    for text in about_runs:
        with in_language(lang):
            shown = in_page_words(catalogue_of("ja").translations[text] if lang == "ja" else text)
        assert not re.search("--workers|--dask|`expect`", shown)
        assert "simulator was too busy" not in text or re.search("Lower the load|負荷を下げ", shown)


@pytest.mark.parametrize(("lang", "where"), [("en", "In the set-up's file"), ("ja", "設定ファイル")])
async def test_an_error_keeps_its_only_remedy(lang, where):
    with in_language(lang), worded(in_page_words):
        shown = in_form_words(english("agent apps have no blocking mode. Set `stream: true`."))
    assert re.search(f"{where}.*`stream: true`", shown)


@pytest.mark.parametrize(("lang", "button"), [("en", "“Judge with a model”"), ("ja", "「モデルで判定」")])
async def test_a_run_names_a_button_and_its_downloaded_report_the_command(server, client, lang, button):
    add_run(server, "run")
    said = words_of(await (await client.get(f"/runs/run?lang={lang}")).text())
    assert button in said
    assert not re.search(r"--[a-z]", said)
    assert "--with-model" in await (await client.get(f"/api/runs/run/download/report?lang={lang}")).text()


async def test_settings_with_no_field_are_named_but_a_file_s_mistake_keeps_its_key(server, client):
    file = server.workspace.folder / "own.yaml"
    file.write_text(
        f"target: {{url: '{NOWHERE}', api_key: '${{K}}', timeout: 9s}}\npersonas: [{{script: [hi]}}]\n"
        "stop: {repeats: 0}\nbehaviours: {digress: 5%}\nthresholds: [error_rate < 2%]\n"
    )
    form = (await post(client, "open", {"file": file.name}))["form"]
    assert {text for _, text in (await post(client, "plan", form))["unseen"]} == {
        "Bot: Time limit (seconds): 9",
        "Equal replies that end a conversation: 0",
        "Difficult messages: Off the subject: 5%",
        "Condition to pass: Error rate < 2%",
    }
    file.write_text("target: {}\nstop: {patterns: ['(']}\n")
    assert "`stop.phrases`" in (await post(client, "open", {"file": file.name}))["error"]


async def test_run_again_copies_a_dsl_or_says_why_not(server, client, tmp_path):
    dsl = tmp_path / practice_dsl(tmp_path, "en", "support", is_fixed=False)
    add_run(server, "run", scenario={"target": {"url": NOWHERE, "dsl": str(dsl)}})

    async def again():
        opened = await post(client, "open", {"run": "run"})
        return opened["form"]["values"]["dsl"].partition("/")[0], "".join(opened["notes"])

    assert await again() == ("uploads", "")
    for spoil, why in ((lambda: dsl.write_text("a: 1"), "DSL"), (dsl.unlink, "The file is gone.")):
        spoil()
        kept, note = await again()
        assert (kept, f"{dsl.name} is left out" in note, why in note.partition("\n")[2]) == ("", True, True)


async def test_run_again_fills_in_a_cap_of_the_user_s_own(server, client):
    async with FakeDify().running() as bot:
        values = {"purpose": "logs", "conversations": "11", "concurrency": "11", "cap_tokens": "900000"}
        form = await form_for(client, bot.url, **values)
        job = (await post(client, "start?confirmed", form))["job"]
        await job_state(client, job)
        opened = await post(client, "open", {"run": server.workspace.jobs.get(job).run})
        assert opened["form"]["values"]["cap_tokens"] == "900000"
        server.workspace.jobs.start = lambda _, arguments, *__, **___: given.append(arguments) or first
        given, first = [], server.workspace.jobs.get(job)
        await post(client, "start?confirmed=fitted", form)
        assert given[0]["own_cap"] is False


async def test_one_broken_answer_is_the_headline_and_its_link_opens_at_its_turn(server, client):
    for name, last in (("a", RIGHT), ("b", SOURCED[1])):
        graded_run(server.workspace.folder / name, [RIGHT, last], forms=("after_another",))
    old, new = (library_of(server.workspace).peek(RunFolder(server.workspace.folder / name)) for name in "ab")
    trend = trend_of(compare_runs(old.run, new.run), old.summary, new.summary)
    assert trend[:3] == ("broke", "Some answers are no longer right", "How long is leave b?")
    page = await (await client.get("/runs/b")).text()
    assert re.search(r"(?s)<blockquote.*?search=%231&amp;turn=2\">#1</a></span></blockquote>", page)


async def test_a_downloaded_sheet_gives_the_same_rows(client):
    rows = [
        {"ask": "=1+1 は？", "answer": "25%", "source": "規程.md", "topic": "給与", "remark": "第 3 条"},
        {"ask": "いつ？", "answer": "3-1", "source": "", "topic": "", "remark": ""},
    ]
    for row, dept in zip(rows, ("営業", "開発"), strict=True):
        row["attributes"] = f'{{"dept": "{dept}"}}'
    sheet = await (await client.post("/api/setup/sheet.xlsx?lang=ja", json={"questions": rows})).read()
    path = (await post(client, "upload?name=q.xlsx&kind=input", data=sheet))["path"]
    again = await post(client, "sheet", {"form": {"inputs": {"dept": "{{ dept }}"}}, "path": path})
    assert again["rows"] == rows
