"""A job is a process of its own, which outlives the server."""

import asyncio
import json

import aiohttp
import psutil
from aiohttp import web

import simulator
from simulator.web.processes import Jobs
from tests.support.commands import doppelsim, started, until
from tests.support.dify import CLOSING, KEY, FakeDify, GatedDify
from tests.web.conftest import client_of, in_shared_loop, job_state, web_app
from tests.web.test_setup import form_for, post, written_anywhere

pytestmark = in_shared_loop


async def test_a_run_outlives_a_killed_server_and_a_killed_run_resumes(tmp_path):
    folder = tmp_path / "reports"
    async with GatedDify(allowed=4).running() as dify:
        async with started("serve", "--port", 0, "--dir", folder, "--no-browser") as command:
            origin, token = (await command.stdout.readline()).decode().strip().split("/?token=")
            async with aiohttp.ClientSession(origin, headers={"Authorization": f"token {token}"}) as client:
                values = {"purpose": "logs", "conversations": "2", "concurrency": "1", "phrases": CLOSING}
                form = await form_for(client, dify.url, personas=[{"script": "a\nb\nc"}], **values)
                job = (await post(client, "start", form))["job"]
            (process,) = psutil.Process(command.pid).children()
            command.kill()
            await command.wait()
        try:
            await until(lambda: dify.held)
            assert KEY not in " ".join(process.cmdline())
            async with web_app(folder) as server, client_of(server) as client:
                state = await job_state(client, job, lambda state: state["live"] and state["live"]["done"])
                assert state["status"] == "running"
                assert [turn["user"] for turn in state["live"]["conversations"][0]["turns"]] == [
                    "a",
                    "b",
                    "c",
                ]
                process.kill()
                state = await job_state(client, job)
                assert (state["status"], state["run"]["resumable"]) == ("lost", True)

                dify.allow()
                run = Jobs(folder).get(job).run
                (needed,) = (await (await client.post(f"/api/runs/{run}/resume", json={})).json())["keys"]
                await client.post("/api/keys", json={"keys": [needed | {"value": KEY}]})
                presses = [client.post(f"/api/runs/{run}/resume", json={}) for _ in range(2)]
                (again,) = {(await answer.json())["job"] for answer in await asyncio.gather(*presses)}
                assert (await job_state(client, job))["successor"] == again
                assert (await job_state(client, again))["run"]["status"] == "finished"
        finally:
            if process.is_running():
                process.kill()
    assert simulator.load(folder / run).conversations["termination"].to_list() == ["stop_phrase"] * 2
    assert written_anywhere(folder, KEY) == []


async def test_the_command_line_runs_a_saved_practice_set_up(client, server):
    values = {"bot_kind": "practice", "provider": "stand-in", "model_name": "stand-in", "max_turns": "1"}
    await post(client, "save", {"form": {"values": values, "personas": [{"goal": "pay"}]}, "name": "練習"})
    folder = server.workspace.folder
    assert (await doppelsim("run", folder / "練習.yaml", "--out", folder / "run")).code == 0
    assert json.loads((folder / "run/summary.json").read_bytes())["targets"]["default"]["requests"] == 1


async def test_a_bot_that_fails_for_the_first_person_still_gets_an_estimate(client):
    async def fail_once(request, body):
        return web.Response(status=400) if len(dify.bodies) == 1 else None

    async with FakeDify(interfere=fail_once).running() as dify:
        values = {"purpose": "logs", "conversations": "20", "concurrency": "1"}
        form = await form_for(client, dify.url, personas=[{"script": "a"}, {"script": "b"}], **values)
        state = await job_state(client, (await post(client, "start", form))["estimate"])
    assert sorted(body["query"] for body in dify.bodies) == ["a", "b"]
    assert state["result"]["requests"] == 20
