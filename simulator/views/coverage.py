"""Coverage in words, for the terminal and for the report."""

from collections.abc import Container, Iterator, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from simulator.analysis.coverage.model import (
    BranchName,
    Coverage,
    Impossible,
    TargetCoverage,
    UnreachedBranch,
    UnreachedNode,
)
from simulator.core.language import english, tr, translate
from simulator.views.names import listed
from simulator.views.text import one_line, percent, safe

_IN_SUMMARY = 3
_NOT_MEASURED = {
    "no_dsl": english("Coverage is not measured: this target has no `dsl`."),
    "no_graph": english(
        "Coverage is not measured: this kind of app has no graph. Only chatflows and workflows have one."
    ),
    "no_node_events": english(
        "Coverage is not measured: the bot reported no node. Dify reports nodes only when it streams."
    ),
    "mismatch": english(
        "Coverage is not measured: the DSL does not match the app that ran. "
        "Publish the app, and export its DSL again."
    ),
}
UNKNOWN_NOTE = english(
    "The run did not record which branch these nodes took, and the nodes that ran next do not prove it."
)


def headline(found: TargetCoverage) -> str:
    if found.not_measured:
        return translate(_NOT_MEASURED[found.not_measured])
    nodes = tr(
        "{reached:,} of {total:,} nodes ({share})",
        reached=found.node_count - len(found.unreached_nodes),
        total=found.node_count,
        share=percent(found.nodes),
    )
    if not found.branch_count:
        return tr("Reached {nodes}. The app has no branch.", nodes=nodes)
    branches = tr(
        "{taken:,} of {total:,} branches ({share})",
        taken=len(found.taken_branches),
        total=found.branch_count,
        share=percent(found.branches),
    )
    if found.unknown_branches:
        return tr("Reached {nodes} and at least {branches}.", nodes=nodes, branches=branches)
    return tr("Reached {nodes} and {branches}.", nodes=nodes, branches=branches)


def impossible_text(item: Impossible) -> str:
    case = {"title": item.title, "label": item.label}
    return {
        "not_an_option": tr(
            "{title}: `{label}` can never hold. The input's options are: {options}.",
            **case,
            options=listed(item.options),
        ),
        "contradiction": tr(
            "{title}: `{label}` can never hold, because its conditions contradict each other.", **case
        ),
        "shadowed": tr(
            "{title}: `{label}` is never taken, because an earlier case always holds first.", **case
        ),
        "no_case_left": tr(
            "{title}: the ELSE is never taken, because one of the cases always holds.", title=item.title
        ),
        "no_path": tr("{title}: no path leads to this node from the start.", title=item.title),
    }[item.kind]


def branch_text(branch: BranchName) -> str:
    return f"{branch.title}: {branch.label or branch.branch}"


def route_text(item: UnreachedNode | UnreachedBranch) -> str:
    """The conditions that lead there."""
    if item.route:
        left_out = [tr("({count:,} earlier)", count=item.earlier)] if item.earlier else []
        return " → ".join([*left_out, *map(branch_text, item.route)])
    has_path = item.possible or isinstance(item, UnreachedBranch)
    return tr("No condition is on the way.") if has_path else tr("No path.")


def coverage_lines(coverage: Coverage, width: int, shown: Container[str | None] = ()) -> Iterator[Text]:
    """The few lines of the closing summary. `shown` are the nodes whose conditions are already named."""
    for name, found in coverage.targets.items():
        if found.not_measured == "no_dsl":
            continue
        prefix = f"{name}: " if len(coverage.targets) > 1 else ""
        yield safe(prefix + headline(found), "yellow" if found.not_measured else "")
        yield from (safe(translate(text), "yellow") for text in found.differences[:1])
        yield from (
            safe(impossible_text(item), "red")
            for item in found.impossible[:_IN_SUMMARY]
            if item.node_id not in shown
        )
        if titles := [node.title or node.type for node in found.unreached_nodes]:
            yield one_line(
                tr("Never reached (see `doppelsim coverage`): {titles}", titles=listed(titles)), width
            )


def print_coverage(coverage: Coverage, screen: Console) -> None:
    def section(heading: str, lines: Sequence[Text]) -> None:
        if lines:
            screen.print(Text(f"\n{heading}", "bold"))
        for line in lines:
            if screen.is_terminal:
                screen.print(Padding(line, (0, 0, 0, 2), expand=False))
            else:
                screen.print("  " + line.plain.replace("\n", "\n  "), soft_wrap=True)

    def unreached(name: str, item: UnreachedNode | UnreachedBranch) -> Text:
        mark = "" if item.possible else " " + tr("(cannot be reached)")
        return Text.assemble(safe(name), (mark, "red"), safe(f"\n  {route_text(item)}", "dim"))

    for index, (name, found) in enumerate(coverage.targets.items()):
        prefix = "\n" * bool(index) + f"{name}: " if len(coverage.targets) > 1 else ""
        screen.print(safe(prefix + headline(found), "bold"), soft_wrap=True)
        section(
            tr("The DSL and the app differ"), [safe(translate(text), "yellow") for text in found.differences]
        )
        section(tr("Can never happen"), [safe(impossible_text(item), "red") for item in found.impossible])
        section(
            tr("Nodes never reached, and what leads there"),
            [unreached(f"{node.title} [{node.type}]", node) for node in found.unreached_nodes],
        )
        section(
            tr("Branches never taken, and what leads there"),
            [unreached(branch_text(branch), branch) for branch in found.unreached_branches],
        )
        if found.unknown_branches:
            lines = [safe(branch_text(branch)) for branch in found.unknown_branches]
            section(tr("Branches not known"), [Text(translate(UNKNOWN_NOTE), "dim"), *lines])
