"""The support chatflow behind Dify's Service API."""

from simulator.practice.bot import PracticeBot
from simulator.practice.dify_api import ChatRequest
from simulator.practice.flow_api import FlowApi
from simulator.practice.steps import FlowRun
from simulator.practice.support.flow import FlowState, SupportFlow


class SupportApi(FlowApi):
    def __init__(self, bot: PracticeBot) -> None:
        self._flow = SupportFlow(bot.settings)
        super().__init__(bot, self._flow.dsl)

    async def _run(self, state: FlowState | None, payload: ChatRequest) -> tuple[FlowRun, FlowState]:
        return self._flow.reply(state or FlowState(), payload.inputs, payload.query)
