from simulator.core.events import Subscription
from simulator.outputs.stream import Output


class Recorder(Output):
    def __init__(self, *events, contents=False):
        self.subscription = Subscription.to(*events, contents=contents)
        self.events, self.closed = [], False

    def write(self, events):
        self.events += events

    def close(self):
        self.closed = True

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
