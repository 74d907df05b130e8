"""What the docs tell people to type works. A new page or example is found without being listed here."""

import re
from pathlib import Path

import pytest
import typer

from simulator.cli.commands import app
from simulator.errors import InputError
from simulator.scenario.files.documents import parse_yaml
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import Scenario
from tests.support.reference import with_fresh_tables

ROOT = Path(__file__).parents[1]
FILES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "reports" / "README.md"]
PAGES = {file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in sorted(FILES)}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
PROGRAM = typer.main.get_command(app)
COMMANDS = PROGRAM.commands
# They begin the YAML of GitHub Actions and of Prometheus.
OTHER_TOOLS_KEYS = {"jobs", "scrape_configs"}
DIFY = {"url": "http://localhost/v1", "api_key": "${KEY}", "dsl": "app.yml"}
OPENAI = {"type": "openai", "url": "http://localhost/v1", "model": "m"}
LLM = {"model": "m", "price": {"input": 1, "output": 1}}
SCHEMA = Scenario.model_json_schema()
KEYS = {key for model in (SCHEMA, *SCHEMA["$defs"].values()) for key in model.get("properties", ())}


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCE.sub("", text))]


def completed(part):
    """A whole scenario, with what a part of one takes for granted."""
    whole = {"llm": LLM, "population": {"age": [30]}, "stop": {"phrases": ["Bye"]}}
    whole |= {} if "targets" in part else {"target": DIFY}
    whole |= {} if "replay" in part else {"personas": ["A nurse"]}
    whole |= {"questions": "faq.csv"} if re.search(r"'ask'|answers\.", repr(part)) else {}
    whole |= {"reference": "logs.csv"} if re.search("realism|'logs'", repr(part)) else {}
    for key, value in part.items():
        is_added = isinstance(value, dict) and key in whole and "type" not in value
        whole[key] = whole[key] | value if is_added else value
    return whole


def places(part):
    """A part may belong at the top, or in any section."""
    if isinstance(part, list):
        yield from ({"personas": part}, {"questions": part}, {"personas": [{"script": part}]})
        return
    yield part
    yield from ({section: part} for section in ("target", "llm", "load", "stop", "budget", "ask"))
    yield {"target": OPENAI | part}
    yield {"personas": [{"description": "A nurse"} | part]}
    yield {"questions": [{"ask": "When?"} | part]}
    yield {"load": {"stages": [{"concurrency": 5} | part, {"duration": 9, "concurrency": 5}]}}
    for step in (part, {"expect": part}):
        yield {"personas": [{"script": [{"say": "Hello"} | step]}]}


def refusal(part):
    """None if `run` would accept it somewhere. Files and keys are not looked for."""
    errors = []
    for placed in places(part):
        try:
            load_scenario(completed(placed))
            return None
        except InputError as error:
            errors.append(str(error))
    return next((error for error in errors if "unknown key" not in error), errors[0])


def flags_of(command):
    return {"--help", *(flag for option in command.params for flag in option.opts)}


def unknown_in(line):
    """The command, flags and --set keys of a command line that do not exist."""
    name, *words = re.split(r"\s#|\s[|>]|&&", re.sub(r"\"[^\"]*\"", "TEXT", line))[0].split()
    if name not in COMMANDS:
        return [] if name in flags_of(PROGRAM) else [name]
    used = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words))
    keys = re.findall(r"--set (?:targets\.\w+\.)?([a-z_.]+)=", line)
    return [flag for flag in used if flag not in flags_of(COMMANDS[name])] + [
        key for key in keys if not KEYS.issuperset(key.split(".")[:2]) and not key.startswith("population.")
    ]


@pytest.mark.parametrize("page", PAGES)
def test_scenario_keys_are_accepted(page):
    blocks = [parse_yaml(code, page) for kind, code in FENCE.findall(PAGES[page]) if kind == "yaml"]
    parts = [part for part in blocks if isinstance(part, list) or not OTHER_TOOLS_KEYS & part.keys()]
    # A `type` needs the other keys of its kind, and capitals or dots stand for the reader's own value.
    inline = (re.fullmatch(r"([a-z_]+): (?!.*(?:[A-Z]{3}|\.\.\.|…)).+", span) for span in spans(PAGES[page]))
    parts += [parse_yaml(span[0], page) for span in inline if span and span[1] in KEYS - {"type"}]
    assert [(part, error) for part in parts if (error := refusal(part))] == []


@pytest.mark.parametrize("page", [*PAGES, "--help"])
def test_commands_and_flags_exist(page):
    if page == "--help":
        code, inline = "\n".join(command.help for command in COMMANDS.values()), []
    else:
        code, inline = "\n".join(code for _, code in FENCE.findall(PAGES[page])), spans(PAGES[page])
    code = "\n".join([code.replace("\\\n", " "), *inline])
    lines = re.findall(r"(?m)(?:^ *|[$:] |bin/)doppelsim +([-a-z].*)", code)
    lines += [span for span in inline if span.split()[0] in COMMANDS and " -" in span]
    assert [(line, unknown) for line in lines if (unknown := unknown_in(line))] == []


def test_mistakes_would_be_found():
    assert sum(kind == "yaml" for text in PAGES.values() for kind, _ in FENCE.findall(text)) > 10
    assert refusal({"load": {"concurency": 3}}) and refusal({"params": {"messages": []}})
    assert unknown_in("run a.yaml --fast --set load.speed=3") == ["--fast", "load.speed"]
    assert unknown_in("walk") == ["walk"]


@pytest.mark.parametrize("page", ["docs/scenario.md", "docs/commands.md"])
def test_the_generated_tables_follow_the_code(page):
    assert with_fresh_tables(PAGES[page]) == PAGES[page], "Run: python -m tests.support.reference"


def test_the_reference_has_every_key_and_command():
    page = PAGES["docs/scenario.md"]
    code = " ".join([*spans(page), *(block for _, block in FENCE.findall(page))])
    # doppelsim itself writes the `question` of a step.
    assert KEYS - set(re.findall(r"[\w$]+", code)) == {"question"}
    assert set(re.findall(r"\*\*`(\w+)", PAGES["docs/commands.md"])) == set(COMMANDS)


@pytest.mark.parametrize("page", PAGES)
def test_commands_are_the_same_in_bash_powershell_and_cmd(page):
    lines = "".join(code for kind, code in FENCE.findall(PAGES[page]) if kind == "sh").splitlines()
    portable = re.compile(r'[a-z]+(?: (?:[\w./:=+-]+|"[^"$`%\\]*"))*')
    assert [line for line in lines if line.startswith("export ") or not portable.fullmatch(line)] == []


def leads_somewhere(folder, link):
    path, _, anchor = link.partition("#")
    if not (file := folder / path).exists() or not anchor:
        return file.exists()
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", file.read_text("utf-8")))
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (file, file.parent, file.name + link if link.startswith("#") else link)
        for file in [*FILES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
        for link in re.findall(r"\]\((?!http)([^)]+)", file.read_text("utf-8"))
    ]
    links += [
        (file, ROOT, link)
        for pattern in ("simulator/**/*.py", "simulator/**/*.html", "scenarios/*.*", "benchmarks/*.py")
        for file in ROOT.glob(pattern)
        for link in re.findall(r"docs/[\w.-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
    ]
    assert len(links) > 100
    assert [(file.name, link) for file, folder, link in links if not leads_somewhere(folder, link)] == []
