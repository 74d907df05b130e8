"""The support chatflow behind Dify's Service API."""

from dataclasses import replace

from simulator.practice.bot import PracticeBot
from simulator.practice.dify_api import ChatRequest
from simulator.practice.dify_replies import EARLIER_WORKFLOW_ID
from simulator.practice.flow_api import FlowApi
from simulator.practice.steps import FlowRun
from simulator.practice.support.flow import FlowState, SupportFlow


class SupportApi(FlowApi):
    def __init__(self, bot: PracticeBot) -> None:
        self._flow = SupportFlow(bot.settings)
        self._earlier = SupportFlow(replace(bot.settings, bugs=()))
        super().__init__(bot, self._flow.dsl)

    async def _run(self, state: FlowState | None, payload: ChatRequest) -> tuple[FlowRun, FlowState]:
        flow = self._earlier if payload.workflow_id == EARLIER_WORKFLOW_ID else self._flow
        return flow.reply(state or FlowState(), payload.inputs, payload.query)
