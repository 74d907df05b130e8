"""A Dask worker gets a run's files from the scheduler, not from a disk."""

import simulator
from simulator.runner import segment
from tests.runner.test_cluster import cluster  # noqa: F401
from tests.support.uploads import PNG, RECEIPT, UploadingDify


async def test_workers_send_files_that_are_on_no_disk_of_theirs(tmp_path, cluster, monkeypatch):  # noqa: F811
    originals = [tmp_path / "0.png", tmp_path / "1.png", tmp_path / "receipt.png"]
    for file in originals:
        file.write_bytes(PNG + file.name.encode())
    # Once they are read, the files go, and the run keeps no copy.
    monkeypatch.setattr(segment, "keep_copies", lambda *_: [file.unlink() for file in originals])
    async with UploadingDify([RECEIPT]).running() as bot:
        scenario = bot.scenario(
            {"conversations": 8},
            {"inputs": {"receipt": str(originals[2])}},
            personas=[{"script": [{"say": "hi", "files": str(tmp_path / "{{ n }}.png")}]}],
            population={"n": {"range": [0, 1]}},
        )
        run = await simulator.arun(scenario, tmp_path / "run", dask=cluster[0])
    assert not originals[0].exists() and run.conversations["worker"].n_unique() == 2
    assert run.conversations["termination"].to_list() == ["script_end"] * 8
    assert {upload[1::2] for upload in bot.uploads.values()} == {
        (file.name, PNG + file.name.encode()) for file in originals
    }
