"""The one table of the kinds of finding. `analysis/findings/kinds/` has a module of each name."""

from simulator.core.language import english

# With each one's name inside a sentence. Among equally bad findings, an earlier kind comes first.
FINDING_KINDS = {
    "cross_talk": english("another person's data shown"),
    "node_failed": english("failed nodes"),
    "request_failed": english("failed requests"),
    "wrong_answer": english("wrong answers"),
    "no_sources": english("facts with no source"),
    "inconsistent": english("inconsistent answers"),
    "no_answer": english("replies with no answer"),
    "cut_off": english("cut-off replies"),
    "repeats_itself": english("repeated sentences"),
    "stuck": english("stuck replies"),
    "never_closes": english("no closing phrase"),
    "gave_up": english("people who gave up"),
    "leak": english("internal text shown"),
    "wrong_language": english("wrong language"),
    "slow_node": english("slow nodes"),
    "dead_branch": english("impossible conditions"),
    "queueing": english("a queue"),
    "slows_down": english("slowing down"),
    "unmet": english("unmet expectations"),
}
