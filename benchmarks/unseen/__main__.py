"""How many planted bugs the findings name, and how many healthy runs they accuse.

`python -m benchmarks.unseen`. A model wrote these bots and bugs without seeing the rules. A bug is named if a
finding of its kind has a reply that the bug changed as an example. For `gave_up`, each cause must be
quoted by a finding of its own.
"""

import argparse
import asyncio
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import polars as pl
from aiohttp.test_utils import TestServer

import simulator
from benchmarks.tables import aim, table
from benchmarks.unseen.bots import BOTS, GOODBYES, HEALTHY, PEOPLE, Case, script
from benchmarks.unseen.bugs import BUGS
from benchmarks.unseen.server import Server


class _Impatient:
    """Follows a script, but gives up at a reply that is of no use."""

    def __init__(self, case: Case, scripts: dict[str, list[str]]) -> None:
        self.case, self.scripts = case, scripts

    async def speak(self, person, transcript):
        lines, turns = self.scripts[person.name], transcript.exchanges
        if turns and any(cause in turns[-1].bot for cause in self.case.drives_away):
            goodbye = Random(person.name).choice(GOODBYES[BOTS[self.case.bot]["language"]])
            return simulator.Message(goodbye, leaving="persona_gave_up")
        last = len(turns) == len(lines) - 1
        return simulator.Message(lines[len(turns)], leaving="persona_done" if last else None)


async def _play(case: Case, folder: Path) -> tuple[simulator.Run, pl.DataFrame]:
    """The run, and the turns whose reply the case changed."""
    bot, rng, server = BOTS[case.bot], Random(case.form + case.bot), Server(case)
    scripts, personas = {}, []
    for number, person in enumerate(PEOPLE[bot["language"]]):
        visit = f"outside {case.visit}" if number < case.strays else case.visit
        lines = scripts[person["name"]] = script(bot, visit, person, rng)
        how = {"description": "A customer."} if case.drives_away else {"script": lines}
        given = {"attributes": {"member": person["member"]}} if bot["known"] == "inputs" else {}
        personas.append({"name": person["name"], **how, **given})
    target = {"type": bot["type"], "stream": case.stream}
    target |= {"api_key": "app-unseen"} if bot["type"] == "dify" else {"model": case.bot}
    if bot["known"] == "inputs" and bot["type"] == "dify":
        target["inputs"] = {"name": "{{ name }}", "member": "{{ member }}"}
    elif bot["known"] == "inputs":
        target["system"] = "The guest is {{ name }}, booking {{ member }}."
    async with TestServer(server.app, host="127.0.0.1") as listening:
        target["url"] = str(listening.make_url("/v1"))
        scenario = {"target": target, "personas": personas, "load": {"concurrency": 4, "think_time": 0}}
        player = _Impatient(case, scripts) if case.drives_away else None
        run = await simulator.arun(scenario, folder, persona=player, workers=1)
    changed = run.turns.filter(pl.col("bot_message").str.strip_chars().is_in(list(server.changed)))
    if run.turns["bot_message"].has_nulls() or (case.kind and changed.is_empty()):
        raise SystemExit(f"{case.bot}, {case.form}: a request failed, or the bug is in no transcript.")
    return run, changed


def _is_named(case: Case, findings: list[dict], changed: pl.DataFrame) -> bool:
    examples = [finding["examples"] for finding in findings if finding["kind"] == case.kind]
    if case.drives_away:
        quoted = [{c for c in case.drives_away for one in some if c in one["quote"]} for some in examples]
        return all({cause} in quoted for cause in case.drives_away)
    turns = changed.select("conversation", "turn").rows()
    return any((one["conversation"], one["turn"]) in turns for some in examples for one in some)


async def _score(folder: Path, show: bool) -> None:
    named: dict[str, list[bool]] = {}
    accused = 0
    for number, case in enumerate([*BUGS, *HEALTHY]):
        run, changed = await _play(case, folder / str(number))
        label = f"{number} {case.kind or 'healthy'}, {case.bot}, {case.form}"
        if show:
            print(f"{label}: {changed.height} of {run.turns.height}", changed["bot_message"][:1].to_list())
            continue
        findings = run.summary["findings"]
        titles = [f"{finding['kind']}: {finding['title']}" for finding in findings]
        if case.kind:
            named.setdefault(case.kind, []).append(_is_named(case, findings, changed))
            if not named[case.kind][-1]:
                print(f"Missed: {label}", *titles, sep="\n  ")
        elif findings:
            accused += 1
            print(f"Accused: {label}", *titles, sep="\n  ")
    if not show:
        rows = [[kind, f"{sum(hits)} of {len(hits)}"] for kind, hits in named.items()]
        hits = sum(map(sum, named.values()))
        rows += [["All", f"{hits} of {len(BUGS)}"], ["Healthy runs accused", f"{accused} of {len(HEALTHY)}"]]
        table("Bots that the rules were not written for", ("Kind", "Named"), rows)
        aim("Planted bugs missed", 100 - 100 * hits / len(BUGS), 10, "%")
        aim("Healthy runs with a finding", 100 * accused / len(HEALTHY), 5, "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    parser.add_argument("--show", action="store_true", help="show each bug's replies, and score nothing")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        asyncio.run(_score(args.keep or Path(folder), args.show))


if __name__ == "__main__":
    main()
