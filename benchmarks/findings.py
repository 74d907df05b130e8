"""How often findings name a planted bug, how often a healthy bot gets one, and what they cost.

Run it as `python -m benchmarks.findings`. The practice bots answer in virtual time, without sockets.
"""

import argparse
import asyncio
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from benchmarks.tables import aim, table
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from simulator.core.records import Conversation
from simulator.core.seeded import draw
from simulator.practice import settings as survey
from simulator.practice.support import bugs as support
from simulator.practice.support.dsl import support_dsl
from simulator.practice.survey import Survey, SurveyState
from simulator.practice.survey_scripts import demo_personas
from simulator.protocols import Person, Reply
from simulator.scenario.files.dsl import parse_dsl
from simulator.store.graphs import write_graphs
from simulator.store.run import Run
from tests.support.runs import stored_run
from tests.support.simulation import simulate
from tests.support.support_runs import support_rows

CONVERSATIONS, TOUCHED, GIVE_UP = 300, 0.05, 0.01
LANGUAGES = ("en", "ja")
# By bug: the kind of finding that names it, and the node that the finding must have.
EXPECTED = {
    "node_fails": ("node_failed", "priority_returns"),
    "hidden_failure": ("node_failed", "billing_api"),
    "failed_requests": ("request_failed", None),
    "stuck": ("stuck", None),
    "never_closes": ("never_closes", None),
    "unhelpful": ("gave_up", None),
    "template": ("leak", None),
    "traceback": ("leak", None),
    "reasoning": ("leak", None),
    "wrong_language": ("wrong_language", None),
    "slow_node": ("slow_node", "business_search"),
    "dead_branch": ("dead_branch", "retention_check"),
    "wrong_answer": ("unmet", None),
}
# No rule can know the right answer, so the scripts of these runs say it with `expect`.
NEEDS_EXPECT = ("wrong_answer",)
# These reach about 5% as they are: everyone who comes to their place meets them.
WHOLE = ("slow_node", "dead_branch")


class SurveyTarget:
    def __init__(self, lang: str, seed: int) -> None:
        self.survey, self.random = Survey(survey.BotSettings(lang, seed=seed)), random.Random(seed)

    def open(self, person: Person, user: str) -> "SurveySession":
        return SurveySession(self)


class SurveySession:
    def __init__(self, target: SurveyTarget) -> None:
        self.target, self.state = target, SurveyState()

    async def send(self, message: str, reply: Reply) -> None:
        text, self.state = self.target.survey.reply(self.state, message)
        # Later turns are slower, as they are with a real model.
        await asyncio.sleep((1 + self.state.step / 3) * self.target.random.lognormvariate(0, 0.5))
        reply.add(text)


def support_run(folder: str, rows: list[Conversation], lang: str, bugs: list[str]) -> Run:
    run = stored_run(Path(folder), rows, {"stop": {"phrases": [support.CLOSING_PHRASES[lang]]}})
    write_graphs(run.paths, {"default": parse_dsl(support_dsl(lang, bugs), "support").graph})
    return run


def planted(bug: str, seeds: int) -> Iterator[tuple[int, list[Finding]]]:
    """For each run: the conversations that the bug touched, and the findings."""
    for lang in LANGUAGES:
        setting = bug
        if bug not in WHOLE:
            reach = len(support_rows(f"{bug}=100%", lang=lang, conversations=CONVERSATIONS)[1][bug])
            setting = f"{bug}={TOUCHED * CONVERSATIONS / reach}"
        for seed in range(1, seeds + 1):
            rows, touched = support_rows(
                setting, lang=lang, conversations=CONVERSATIONS, seed=seed, expecting=bug in NEEDS_EXPECT
            )
            with TemporaryDirectory() as folder:
                yield len(touched[bug]), findings_of(support_run(folder, rows, lang, [bug]))


def healthy(app: str, lang: str, seed: int) -> list[Finding]:
    """One person in a hundred gives up at the first reply, for no reason. Every other run has `expect`."""
    stop = {"phrases": [(support if app == "support" else survey).CLOSING_PHRASES[lang]]}
    if app == "support":
        rows = support_rows(lang=lang, conversations=CONVERSATIONS, seed=seed, expecting=seed % 2 == 0)[0]
    else:
        load = {"conversations": CONVERSATIONS, "concurrency": 50}
        rows = simulate(SurveyTarget(lang, seed), load, personas=demo_personas(lang), stop=stop, seed=seed)
    for row in rows:
        if draw(seed, app, lang, row.conversation) < GIVE_UP:
            row.termination, row.turns, row.requests = "persona_gave_up", 1, row.requests[:1]
    with TemporaryDirectory() as folder:
        if app == "support":
            return findings_of(support_run(folder, rows, lang, []))
        return findings_of(stored_run(Path(folder), rows, {"stop": stop}))


def rates(seeds: int) -> None:
    lines, hits, unaided = [], [], []
    for bug, (kind, node_id) in EXPECTED.items():
        runs = list(planted(bug, seeds))
        named = [sum((f.kind, f.node_id) == (kind, node_id) for f in findings) for _, findings in runs]
        # The people of `unhelpful` give up because they get no answer, so that finding is right too.
        also = "no_answer" if bug == "unhelpful" else None
        others = sum(f.kind != also for _, findings in runs for f in findings) - sum(named)
        hits += map(bool, named)
        unaided += [bool(count) and bug not in NEEDS_EXPECT for count in named]
        touched = fmean(count for count, _ in runs) / CONVERSATIONS
        lines.append([bug, f"{touched:.1%}", f"{sum(map(bool, named))} of {len(runs)}", str(others)])
    table("Planted bugs", ("Bug", "Conversations touched", "Runs that name it", "Other findings"), lines)
    aim("Planted bugs that were missed", 100 * (1 - fmean(hits)), 10, "%")
    aim("Missed if no script has `expect`", 100 * (1 - fmean(unaided)), 10, "%")
    cases = [(app, lang) for app in ("support", "survey") for lang in LANGUAGES]
    alarms = {case: [bool(healthy(*case, seed)) for seed in range(1, 3 * seeds + 1)] for case in cases}
    lines = [[*case, f"{sum(found)} of {len(found)}"] for case, found in alarms.items()]
    table("Healthy bots", ("App", "Language", "Runs with a finding"), lines)
    aim("Healthy runs with a finding", 100 * fmean(map(fmean, alarms.values())), 5, "%")


def large_rows(count: int, bugs: list[str]) -> list[Conversation]:
    """Copies of simulated conversations. A reply gets words of its own, unless the bot is stuck on it."""
    source = support_rows(*bugs, lang="ja", conversations=min(count, 1000))[0]
    rows = []
    for number in range(count):
        row = source[number % len(source)]
        later = number // len(source) * 200_000_000
        requests = [
            replace(turn, sent_at=turn.sent_at + later, bot_message=_varied(turn.bot_message, number))
            for turn in row.requests
        ]
        rows.append(replace(row, conversation=number, started_at=row.started_at + later, requests=requests))
    return rows


def _varied(reply: str | None, number: int) -> str | None:
    words = random.Random(f"{number}{reply}").choices("あいうえおかきくけこ商品配送確認予定", k=60)
    return reply and reply + "".join(words)


def report_seconds(folder: Path) -> tuple[float, float, float]:
    """The CPU time of `report`: findings, the passes that they share with the figures, and the whole."""
    command = [sys.executable, "-m", "benchmarks.timed_report", "report", str(folder)]
    done = subprocess.run(command, check=True, capture_output=True)
    findings, shared, total = map(float, done.stdout.split()[-3:])
    return findings, shared, total


def cost(count: int, laps: int) -> None:
    """The share counts the shared passes too. It is taken within one process, as two differ by chance."""
    lines, worst, seconds = [], 0.0, {}
    every_bug = [bug if bug in WHOLE else f"{bug}=5%" for bug in EXPECTED]
    cases = ((count // 4, "all", every_bug), (count, "all", every_bug), (count, "none", []))
    for size, label, bugs in cases:
        with TemporaryDirectory() as folder:
            run = support_run(folder, large_rows(size, bugs), "ja", bugs)
            taken = [report_seconds(run.folder) for _ in range(laps)]
        findings, shared, total = map(median, zip(*taken, strict=True))
        share = median((own + common) / whole for own, common, whole in taken)
        seconds[size, label] = findings + shared
        worst = max(worst, share) if size == count else worst
        lines.append([f"{size:,}", label, f"{total:.2f}", f"{findings:.2f}", f"{shared:.2f}", f"{share:.0%}"])
    header = ("Conversations", "Bugs", "All", "Findings", "Shared with the figures", "Share of both")
    table("CPU seconds of `report`", header, lines)
    aim(f"Share of `report` at {count:,} conversations", 100 * worst, 25, "%")
    aim("Four times the conversations", seconds[count, "all"] / seconds[count // 4, "all"], 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rates", "cost"], help="rates, cost or both")
    parser.add_argument("--seeds", type=int, default=10, help="for each bug and language")
    parser.add_argument("--conversations", type=int, default=100_000, help="for the cost")
    parser.add_argument("--laps", type=int, default=3, help="for the cost")
    options = parser.parse_args()
    if "rates" in options.parts:
        rates(options.seeds)
    if "cost" in options.parts:
        cost(options.conversations, options.laps)


if __name__ == "__main__":
    main()
