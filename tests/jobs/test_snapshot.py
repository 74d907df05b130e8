import simulator
from tests.support.commands import doppelsim, started, until, write_scenario
from tests.support.dify import CLOSING, GatedDify


async def test_a_run_in_progress_opens_without_a_change_to_its_folder(tmp_path):
    folder = tmp_path / "run"
    async with GatedDify(allowed=13).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 9, "concurrency": 1}))
        async with started("run", scenario, "--out", folder):
            await until(lambda: bot.held)
            before = sorted(folder.rglob("*")), (folder / "run.json").read_bytes()
            run, shown = simulator.load(folder), await doppelsim("show", folder)
            assert (run.status, run.folder, len(run.turns)) == ("running", folder, 12)
            assert run.summary["targets"]["default"]["termination_counts"]["stop_phrase"] == 4
            assert (shown.code, shown.out.count(CLOSING), "still going" in shown.err) == (0, 4, True)
            assert (sorted(folder.rglob("*")), (folder / "run.json").read_bytes()) == before
