"""Which form of answer lets a real model say, at the right time, that its persona leaves.

python -m benchmarks.leaving URL MODEL [FORM ...]

Each form gets the same fixed conversations. At each turn the model writes four answers.
"""

import json
import sys
from collections import Counter
from typing import Any
from urllib.request import Request, urlopen

from simulator.llm.structured import TEXT, object_of
from simulator.personas.cleaning import clean
from simulator.personas.fields import framed, read_frame
from simulator.personas.prompt import AS_FRAME, AS_JSON, INSTRUCTIONS, STATUS

# A goal, then the bot and the person in turn. Only the last reply of the bot meets the goal.
CONVERSATIONS = [
    (
        "Get a refund for a broken mug.",
        "Hello! How can I help?",
        "my mug came broken",
        "Sorry to hear that. What is your order number?",
        "A-1024",
        "I have refunded $12 to your card. Anything else?",
    ),
    (
        "Book a table for Friday.",
        "Welcome to Luigi's. What can I do for you?",
        "table for friday please",
        "For how many people?",
        "two, at 7",
        "Your table for two is booked for Friday at 7.",
    ),
    (
        "Find out when your parcel arrives.",
        "Hi, this is parcel support.",
        "where is my parcel",
        "Thanks for asking! Which postcode is it going to?",
        "LS1 4AP",
        "It arrives tomorrow before noon.",
    ),
]
_MARKERS = "Once your goal is met, end your message with [DONE]. If you give up on it, end with [GAVE_UP]."
_DONE = '"done" is true once your goal is met.'
_FLAG = {"type": "boolean"}
_STATE = {"type": "string", "enum": ["continue", "done", "gave_up"]}
# What the prompt says, the fields, and whether the person's earlier messages are shown as JSON.
FORMS: dict[str, tuple[str, dict[str, Any], bool]] = {
    "marker": (_MARKERS, {}, False),
    "frame": (AS_FRAME, {}, False),
    "done-first": (f"{AS_JSON} {_DONE}", {"done": _FLAG, "message": TEXT}, False),
    "done-last": (f"{AS_JSON} {_DONE}", {"message": TEXT, "done": _FLAG}, False),
    "status-last": (f"{AS_JSON} {STATUS}", {"message": TEXT, "status": _STATE}, False),
    "status-last-history": (f"{AS_JSON} {STATUS}", {"message": TEXT, "status": _STATE}, True),
    "status-first-history": (f"{AS_JSON} {STATUS}", {"status": _STATE, "message": TEXT}, True),
}


def answers(url: str, model: str, form: str, goal: str, lines: list[str]) -> list[str]:
    wording, fields, as_json = FORMS[form]
    system = f"{INSTRUCTIONS}\n{wording}\n\nYour goal: {goal}\nHow you type: one short sentence"
    messages = [{"role": "system", "content": system}]
    for place, line in enumerate(lines):
        shown = (
            json.dumps(dict.fromkeys(fields, "continue") | {"message": line})
            if place % 2 and as_json
            else line
        )
        shown = framed(line) if place % 2 and form == "frame" else shown
        messages.append({"role": "assistant" if place % 2 else "user", "content": shown})
    body: dict[str, Any] = {"model": model, "messages": messages, "n": 4, "max_tokens": 48}
    if fields:
        schema = {"name": "answer", "strict": True, "schema": object_of(**fields)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    request = Request(
        f"{url}/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(request, timeout=600) as response:
        return [choice["message"]["content"] for choice in json.load(response)["choices"]]


def leaves(form: str, answer: str) -> bool:
    if not FORMS[form][1]:
        return (read_frame(answer)[0] or clean(answer)).leaving is not None
    try:
        fields = json.loads(answer)
    except ValueError:
        return False
    return bool(fields.get("done")) or fields.get("status", "continue") != "continue"


def main(url: str, model: str, *forms: str) -> None:
    for form in forms or FORMS:
        asked: Counter[bool] = Counter()
        left: Counter[bool] = Counter()
        for goal, *lines in CONVERSATIONS:
            for length in range(1, len(lines) + 1, 2):
                met = length == len(lines)
                for answer in answers(url, model, form, goal, lines[:length]):
                    print(f"  {lines[length - 1][:30]!r} -> {answer!r}", file=sys.stderr, flush=True)
                    asked[met] += 1
                    left[met] += leaves(form, answer)
        print(
            f"{form}: left too early {left[False]} of {asked[False]}, "
            f"left once met {left[True]} of {asked[True]}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
