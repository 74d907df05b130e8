"""Has a model read a run for people who contradict their description, and for messages that code made worse.

python -m benchmarks.audit URL MODEL RUN...
"""

import asyncio
import json
import sys
from typing import Any

from openai import AsyncOpenAI

import simulator
from benchmarks.tables import table
from simulator.jobs.stored_people import stored_people
from simulator.llm.structured import objects_with

READER = """\
This is a simulated user of a chatbot. Where a turn has "written", a program changed that into "sent".
Answer in JSON with "reason" (one sentence) and:
- "attributes_contradict": true if an attribute cannot be true of the person described.
- "messages_contradict": true if what they sent cannot come from the person described.
- "worse": the turns that the program made less natural, or robbed of meaning. A typing mistake is intended: \
list it only if no person would make it."""


async def audit(client: AsyncOpenAI, model: str, folder: str) -> list[str]:
    run = simulator.load(folder)
    person_of = stored_people(run)
    tags = run.tags.filter(name="raw_message").select("conversation", "turn", "value")
    raws = {(conversation, turn): raw for conversation, turn, raw in tags.iter_rows()}
    drawn = dict(run.conversations.select("conversation", "attributes").iter_rows())
    people: dict[int, dict[str, Any]] = {}
    for row in run.turns.sort("conversation", "turn").iter_rows(named=True):
        number, person = row["conversation"], person_of(row["conversation"])
        assert person
        about = {"description": person.description, "attributes": json.loads(drawn[number]), "turns": []}
        turn = {"turn": row["turn"], "written": raws.get((number, row["turn"])), "sent": row["user_message"]}
        people.setdefault(number, about)["turns"].append({key: text for key, text in turn.items() if text})

    async def read(person: dict[str, Any]) -> dict[str, Any]:
        request = f"{READER}\n\n{json.dumps(person, ensure_ascii=False)}"
        answer = await client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": request}]
        )
        found = next(objects_with("worse", answer.choices[0].message.content or ""))
        print(folder, person["description"], found, file=sys.stderr)
        return found

    found = await asyncio.gather(*map(read, people.values()))
    contradict = (sum(one[f"{part}_contradict"] for one in found) for part in ("attributes", "messages"))
    worse = sum(len(one["worse"]) for one in found)
    return [folder, *(f"{count} of {len(found)}" for count in contradict), f"{worse} of {len(run.turns)}"]


async def main(url: str, model: str, *folders: str) -> None:
    async with AsyncOpenAI(base_url=url, api_key="none", timeout=3 * 3600) as client:
        rows = await asyncio.gather(*(audit(client, model, folder) for folder in folders))
    table("Audit", ("Run", "Attributes contradict", "Messages contradict", "Made worse by code"), rows)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
