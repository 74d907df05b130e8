"""A bot of your own, in Python. Run it with: python scenarios/own_target.py"""

import asyncio

import simulator


class ParrotBot:
    def open(self, person: simulator.Person, user: str) -> "ParrotSession":
        return ParrotSession()


class ParrotSession:
    async def send(self, message: str, reply: simulator.Reply) -> None:
        if len(message) > 1000:
            raise simulator.BotError("That is too long to repeat.")
        for word in message.split():
            await asyncio.sleep(0.01)
            # The first piece sets the time to first token.
            reply.add(word + " ")


if __name__ == "__main__":
    scenario = {
        "personas": [{"script": ["Hello there", "Goodbye now"]}],
        "stop": {"phrases": ["goodbye"]},
        "load": {"conversations": 20, "think_time": 0},
    }
    run = simulator.run(scenario, target=ParrotBot())
    print(run.turns.select("user_message", "bot_message", "ttft_ms").head(2))
