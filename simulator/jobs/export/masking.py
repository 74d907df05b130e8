"""An export is passed on to others, so it holds no key, and no link with its signature."""

from functools import partial
from typing import Any

from simulator.core.language import english
from simulator.core.masking.personal_data import StandIns
from simulator.core.masking.scanning import in_export, in_reply, mask_values, masked_by, masked_json
from simulator.store.dialogues import Dialogue

for_export = partial(masked_by, in_export)
_as_stored = partial(masked_by, in_reply)


def masked_dialogue(dialogue: Dialogue) -> Dialogue:
    failure = dialogue.failure
    return dialogue._replace(
        attributes=masked_json(dialogue.attributes, for_export),
        greeting=dialogue.greeting and for_export(dialogue.greeting),
        exchanges=[(turn, for_export(user), for_export(bot)) for turn, user, bot in dialogue.exchanges],
        files=[file if file.copy else file._replace(url=for_export(file.url)) for file in dialogue.files],
        failure=failure
        and failure._replace(
            user_message=for_export(failure.user_message),
            detail=failure.detail and for_export(failure.detail),
        ),
    )


def mask_personas(personas: list[dict[str, Any]], *, is_real: bool) -> list[str]:
    """For a scenario that will be committed. Real users' personal data goes too. Returns warnings."""
    changed = 0
    for persona in personas:
        before, stand_ins = repr(persona), StandIns()
        mask = stand_ins.masked if is_real else for_export
        if "attributes" in persona:
            persona["attributes"] = mask_values(persona["attributes"], mask, by_name=is_real)
        for place, line in enumerate(persona["script"]):
            if isinstance(line, str):
                persona["script"][place] = mask(line)
                continue
            # An expectation must still match, so it loses only what the message or the stored reply loses.
            masks = [
                ("say", mask),
                ("files", for_export),
                ("expect", stand_ins.repeated),
                ("expect", _as_stored),
            ]
            if inputs := line.get("form", {}).get("inputs"):
                line["form"]["inputs"] = mask_values(inputs, mask)
            for key, of_key in masks:
                if key in line:
                    line[key] = mask_values(line[key], of_key)
        changed += repr(persona) != before
    warning = english(
        "Keys, signatures of links or personal data are masked in some scripts ({changed:,}). Check that the "
        "scenario still shows the fault.",
        changed=changed,
    )
    return [warning] if changed else []
