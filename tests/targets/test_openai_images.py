"""Images for the `openai` target."""

import asyncio
import base64
import json

import pytest

from tests.support.servers import completion
from tests.support.turns import talk
from tests.support.uploads import PNG
from tests.support.virtual import in_virtual_time

URL = "https://127.0.0.1:9/far"


@in_virtual_time
async def test_images_are_content_parts_that_stay_in_the_history_and_are_timed_apart(tmp_path):
    bodies, image = [], PNG * 60

    async def slow_to_read(request):
        await asyncio.sleep(0.5)
        bodies.append(json.loads(await request.read()))
        return completion("seen")

    (tmp_path / "a.webp").write_bytes(image)
    script = [{"say": 'a "b"', "files": [str(tmp_path / "a.webp"), URL]}, {"files": URL}]
    first, second = (await talk(slow_to_read, script, type="openai", model="m")).requests
    inline = f"data:image/webp;base64,{base64.b64encode(image).decode()}"
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in (inline, URL)]
    said = [[{"type": "text", "text": 'a "b"'}, *parts], "seen", parts[1:]]
    assert [[message["content"] for message in body["messages"]] for body in bodies] == [said[:1], said]
    assert [(file.bytes, file.upload_ms is None) for file in first.files] == [
        (len(image), False),
        (None, True),
    ]
    timings = (first.files[0].upload_ms, first.latency_ms, second.latency_ms)
    assert timings == pytest.approx((500, 0, 0), abs=100)
