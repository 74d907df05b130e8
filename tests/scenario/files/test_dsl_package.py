"""Exports as Dify 1.18 writes them, and what is aimed at in them."""

import io
import json
import zipfile

import pytest

from simulator.errors import InputError
from simulator.jobs.aiming import aim_at_app
from simulator.jobs.run import run_scenario
from simulator.plan.aims.openings import opening_for
from simulator.scenario.files.dsl import read_dsl
from simulator.scenario.log_columns import LogColumnNames
from simulator.web.setup.uploads import take_upload
from simulator.web.workspace import Workspace
from tests.support.dify import FakeDify, frame, streaming
from tests.support.exports import condition, export, if_else, node

SECRET = "sk-0123456789abcdefghijklmnop"
ROUTES = [{"id": "r1", "label": "Refund", "name": "Questions about refunds"}, {"id": "r2", "name": "Other"}]
APP = export(
    [
        node("extract", "parameter-extractor"),
        if_else("named", [condition("extract.name", "not empty")]),
        node("keep", "assigner"),
        node("agent", "agent", version="2", agent_output_routes={"enabled": True, "routes": ROUTES}),
        node("refund", answer="🤖 返金"),
    ],
    "start>extract extract>named named:c0>keep keep>agent named:false>agent agent:r1>refund",
    inputs=(),
    environment_variables=[{"name": "KEY", "value": SECRET, "value_type": "secret"}],
)
TEXT = json.dumps(APP, ensure_ascii=False)
MANIFEST = "format: dify.app\napps: [{path: app.yaml}]"


def package(method=zipfile.ZIP_DEFLATED, **files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, text in files.items():
            archive.writestr(f"{name}.yaml", text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.ifpkg", package(manifest=MANIFEST, app=TEXT)),
        ("app.yml", json.dumps({"data": TEXT}).encode("utf-16")),
    ],
    ids=["package", "wrapped"],
)
async def test_a_wrapped_export_is_read_as_the_plain_one(tmp_path, name, content):
    (tmp_path / "plain.yml").write_text(TEXT, "utf-8")
    (tmp_path / name).write_bytes(content)
    assert read_dsl(tmp_path / name).graph == (graph := read_dsl(tmp_path / "plain.yml").graph)
    kept = tmp_path / (await take_upload(Workspace(tmp_path), name, content, "", LogColumnNames()))["dsl"]
    assert read_dsl(kept).graph == graph
    assert SECRET not in kept.read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (package(manifest=MANIFEST, app=" " * 3_000_000), "limit of 2 MiB"),
        (package(manifest=MANIFEST), "no Dify app in it"),
        (package(app=TEXT), "no Dify app in it"),
        (package(manifest=MANIFEST, app=TEXT)[:-30], "is damaged"),
        (package(zipfile.ZIP_BZIP2, manifest=MANIFEST, app=TEXT), "packed again"),
    ],
    ids=range(5),
)
def test_a_bad_package_is_refused(tmp_path, content, said):
    (file := tmp_path / "app.ifpkg").write_bytes(content)
    with pytest.raises(InputError, match=rf"app\.ifpkg: .*{said}"):
        read_dsl(file)


async def test_an_agents_routes_are_aimed_at_and_covered_behind_branches_that_rejoin(tmp_path):
    (dsl := tmp_path / "app.ifpkg").write_bytes(package(manifest=MANIFEST, app=TEXT))
    aims = (await aim_at_app(dsl, None)).aims
    assert {missed.step.node.id for missed in aims.missed} == {"named"}
    assert [aim.topics for aim in aims.aims if aim.topics] == [["Questions about refunds"], ["Other"]]

    ran = {"start": "start", "extract": "parameter-extractor", "named": "if-else", "agent": "agent"}
    outputs = {"result": False, "switch": "r2"}
    nodes = (
        {"node_id": key, "node_type": kind, "status": "succeeded", "outputs": outputs}
        for key, kind in ran.items()
    )
    frames = [frame("node_finished", data=data) for data in nodes]
    answer = streaming(*frames, frame("message", answer="Sorry."), frame("message_end"))
    async with FakeDify(
        info={"mode": "advanced-chat"}, interfere=lambda request, _: answer(request)
    ).running() as dify:
        scenario = dify.scenario(target={"dsl": str(dsl)}, personas=[{"script": ["hi"]}])
        found = (await run_scenario(scenario, tmp_path / "run")).summary["coverage"]["targets"]["default"]
    assert [branch["branch"] for branch in found["taken_branches"]] == ["false", "r2"]
    assert [branch["label"] for branch in found["unreached_branches"]][1:] == ["Refund"]


@pytest.mark.parametrize(
    ("description", "language", "said"),
    [
        ("Questions about refunds", "en", "Can you help me with refunds?"),
        ('The user wants a person, as in "Let me talk to someone".', "en", "Let me talk to someone"),
        ("人事の制度・規程についての質問", "ja", "人事の制度・規程について教えてください。"),
        ("あいさつ・お礼", "ja", "hello"),
        ("対象外（雑談、業務と関係のない話）", "ja", "明日の天気はどうですか？"),
    ],
)
def test_a_class_gets_a_users_words(description, language, said):
    assert opening_for(description, language, ["hello"]) == said
