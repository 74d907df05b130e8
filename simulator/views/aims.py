"""What `init --dsl` and `personas --dsl` say of the branches that they aim at."""

from collections.abc import Iterator

from simulator.plan.aims.model import Aims, Step

_OBSTACLES = {
    "impossible": "{branch}: no message can take it.",
    "failure": "{branch}: it needs “{node}” to fail.",
    "human_input": "{branch}: it needs a person to answer the form of “{node}”.",
    "file": "{branch}: “{node}” decides by a file. Give a persona a file that fits.",
    "output": "{branch}: “{node}” decides by the output of a model or another node.",
    "state": "{branch}: “{node}” decides by what earlier turns stored.",
    "secret": "{branch}: “{node}” compares with a value that may be a secret. Write it in yourself.",
    "other": "{branch}: “{node}” decides by something that inputs and words do not settle.",
    "no_values": "{branch}: no values were found that meet all the conditions on the way.",
}


def aim_lines(aims: Aims) -> Iterator[str]:
    total, aimed = aims.wanted_branches, aims.wanted_branches - len(aims.missed)
    if not aims.aims:
        yield (
            "Inputs and words can reach nothing that the run left, so no file was written."
            if total
            else "The run left nothing to aim at, so no file was written."
        )
    elif aims.only_unreached:
        yield (
            f"They aim at {aimed} of the {total} branches that the run left."
            if total
            else "The run took every branch. They aim at the nodes that it left."
        )
    else:
        yield (
            f"They aim at {aimed} of the app's {total} branches."
            if total
            else "The app has no branch to aim at."
        )
    if aims.missed:
        yield "Inputs and words cannot aim at these:"
    for step, obstacle, at in aims.missed:
        yield "  " + _OBSTACLES[obstacle].format(branch=_name(step), node=at.node.title)


def _name(step: Step) -> str:
    return f"{step.node.title} → {step.branch.label or step.branch.id}"
