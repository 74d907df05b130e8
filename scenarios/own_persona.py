"""A persona of your own, in Python. Start `doppelsim bot`, then: python scenarios/own_persona.py [URL]"""

import sys

import simulator


class Impatient:
    async def speak(self, person: simulator.Person, transcript: simulator.Transcript) -> simulator.Message:
        if not transcript.exchanges:
            return simulator.Message("Hello")
        if "how old" in transcript.exchanges[-1].bot:
            return simulator.Message(f"{person.attributes['age']}.")
        return simulator.Message("I have no time for this.", leaving="persona_gave_up")


if __name__ == "__main__":
    url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8400/v1"
    scenario = {
        "target": {"url": url, "api_key": "app-practice"},
        "population": {"age": {"range": [18, 79]}},
        "load": {"conversations": 5, "think_time": 0},
    }
    run = simulator.run(scenario, persona=Impatient())
    print(run.conversations.select("attributes", "turns", "termination"))
