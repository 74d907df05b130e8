"""What the form gets from outside itself: written questions, a log's columns and a provider's models."""

import json

from simulator.practice.variables import BOT, KEYS
from simulator.scenario.files.questions import read_questions
from tests.web.conftest import in_shared_loop, job_state

pytestmark = in_shared_loop


async def test_questions_are_written_from_the_practice_knowledge_base(server, client):
    values = {"bot_kind": "practice", "provider": "stand-in", "model_name": "stand-in"}
    base = json.dumps({"target": {"url": BOT, "api_key": KEYS["knowledge"]}})
    asked = {"form": {"values": values, "base": base}, "count": "5"}
    assert "knowledge" in (await (await client.post("/api/setup/questions", json=asked)).json())["fields"]
    started = await (await client.post("/api/setup/questions", json=asked | {"knowledge": "HR rules"})).json()
    result = (await job_state(client, started["job"]))["result"]
    sources = {question.source for question in read_questions(server.workspace.path(result["questions"]))}
    assert result["count"] == 5 and {"handbook-2026.md", "family-and-conduct.md", None} <= sources
