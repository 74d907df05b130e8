"""What `init --dsl` and `personas --dsl` say of the branches that they aim at."""

from collections.abc import Iterator

from simulator.core.language import tr
from simulator.plan.aims.model import Aims, Missed


def aim_lines(aims: Aims) -> Iterator[str]:
    total, aimed = aims.wanted_branches, aims.wanted_branches - len(aims.missed)
    if not aims.aims and total:
        yield tr("Inputs and words can reach nothing that the run left, so no file was written.")
    elif not aims.aims:
        yield tr("The run left nothing to aim at, so no file was written.")
    elif aims.only_unreached and total:
        yield tr(
            "They aim at {aimed:,} of the {total:,} branches that the run left.", aimed=aimed, total=total
        )
    elif aims.only_unreached:
        yield tr("The run took every branch. They aim at the nodes that it left.")
    elif total:
        yield tr("They aim at {aimed:,} of the app's {total:,} branches.", aimed=aimed, total=total)
    else:
        yield tr("The app has no branch to aim at.")
    if aims.missed:
        yield tr("Inputs and words cannot aim at these:")
    for item in aims.missed:
        yield f"  {item.step.node.title} → {item.step.branch.label or item.step.branch.id}"
        yield f"    {_why(item)}"


def _why(item: Missed) -> str:
    node = item.at.node.title
    return {
        "impossible": tr("No message can take it."),
        "failure": tr("It needs “{node}” to fail.", node=node),
        "timeout": tr("It needs the form “{node}” to expire, which takes an hour or more.", node=node),
        "file": tr("“{node}” decides by a file. Give a persona a file that fits.", node=node),
        "output": tr("“{node}” decides by the output of a model or another node.", node=node),
        "state": tr("“{node}” decides by what earlier turns stored.", node=node),
        "secret": tr("“{node}” compares with a value that may be a secret. Write it in yourself.", node=node),
        "other": tr("“{node}” decides by something that inputs and words do not settle.", node=node),
        "no_values": tr("No values were found that meet all the conditions on the way."),
    }[item.obstacle]
