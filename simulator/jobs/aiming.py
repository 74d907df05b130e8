"""What `init --dsl` and `personas --dsl` share: from an export, and perhaps a run, to the routes to take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulator.core.language import about, joined
from simulator.errors import InputError, bad_input
from simulator.jobs.init_draft import EXPLORATIONS, Draft, draft_for, explorer, language_of, own_text
from simulator.personas.aimed import WORDING, AimedPeople
from simulator.plan.aims.model import Aims
from simulator.plan.aims.search import Place, find_aims
from simulator.scenario.files.dsl import Dsl, read_dsl
from simulator.scenario.files.dsl_details import InputDetails
from simulator.scenario.template import placeholders
from simulator.targets.dify.app import App, FormField


@dataclass
class Aiming:
    dsl: Dsl
    draft: Draft
    people: AimedPeople
    aims: Aims

    @property
    def inputs(self) -> dict[str, str]:
        """`target.inputs`, fed from each persona's attributes."""
        return {name: f"{{{{ {attribute} }}}}" for name, attribute in self.people.attribute_of.items()}

    @property
    def own_inputs(self) -> dict[str, str]:
        """Those of free text that no route depends on, with each person's number. They need `OWN_NUMBERS`."""
        aimed = {name for aim in self.aims.aims for name in aim.inputs}
        sample = WORDING[self.draft.language].sample
        return {
            field.variable: own
            for field, value in self.draft.inputs
            if field.variable not in aimed and "person_number" in placeholders(value)
            if (own := own_text(self.inputs[field.variable], sample, field.limit))
        }

    def scripted(self) -> list[dict[str, Any]]:
        """A persona for each route. A DSL does not hold the documents, so one more explores those."""
        draft, graph = self.draft, self.dsl.graph
        people = self.people.scripted(self.aims.aims, draft.script[1:], are_numbered=bool(self.own_inputs))
        kinds = {node.type for node in graph.nodes}
        searches = "knowledge-retrieval" in kinds and "human-input" not in kinds
        if searches and graph.mode != "workflow" and not self.aims.only_unreached:
            own = {"attributes": self.people.usual_attributes(), "in_a_row": EXPLORATIONS}
            people.append(explorer(draft.language, draft.script[0]) | own)
        return people


async def aim_at_app(path: Path | None, unreached: Path | None) -> Aiming | None:
    if path is None:
        if unreached:
            raise bad_input("--unreached needs the app's prompts, which a run never stores. Add --dsl FILE.")
        return None
    dsl = read_dsl(path)
    if dsl.graph.mode == "completion":
        raise bad_input(
            "{path}: is a completion app, which holds no conversation. Export a chat app or a workflow.",
            path=path,
        )
    only = await _unreached_places(unreached, path) if unreached else None
    app = _app_of(dsl)
    classified = [name for selector in dsl.details.classified.values() for name in selector[1:]]
    draft = draft_for(app, _language(dsl, app), classified)
    people = AimedPeople(dsl, draft.language, draft.script[0], draft.greetings, draft.query_input)
    aims = find_aims(dsl.graph, people.variables, only)
    if only is None and not any(aim.route for aim in aims.aims):
        aims.aims = people.without_branches()
    return Aiming(dsl, draft, people, aims)


async def _unreached_places(run: Path, dsl: Path) -> set[Place]:
    """What any of the run's targets left, or is not known to have reached."""
    # Imported here, since only this needs the tables.
    from simulator.jobs.coverage import coverage_of
    from simulator.views.coverage import headline

    places: set[Place] = set()
    for found in (await coverage_of(run, dsl)).targets.values():
        if found.not_measured:
            raise InputError(about(f"--unreached {run}", joined([headline(found), *found.differences[:1]])))
        places |= {
            (item.node_id, item.branch) for item in (*found.unreached_branches, *found.unknown_branches)
        }
        places |= {(item.node_id, None) for item in found.unreached_nodes}
    return places


def _app_of(dsl: Dsl) -> App:
    """As the running app would describe itself."""
    form = []
    for item in dsl.graph.inputs:
        details = dsl.details.inputs.get(item.name) or InputDetails()
        form.append(
            FormField(
                **details.file_rules,
                variable=item.name,
                required=item.required,
                default=details.default,
                max_length=details.limit,
                options=[*item.options],
                kind=item.type,
                label=item.label,
            )
        )
    graph, texts = dsl.graph, dsl.texts
    return App(
        graph.name,
        graph.mode,
        texts.opening_statement,
        texts.suggested_questions,
        form,
        description=texts.description,
    )


def _language(dsl: Dsl, app: App) -> str:
    """A prompt decides only if it is mostly in another script, since it may quote any language."""
    prompts = "".join(filter(str.isalpha, "".join(dsl.texts.prompts.values())))
    is_latin = sum(map(str.isascii, prompts)) > 0.7 * len(prompts)
    language = language_of(app, " ".join(dsl.texts.classes.values()))
    # Kanji alone, as in a short name, may be either Japanese or Chinese.
    return language if is_latin or language in ("zh", "ko") else language_of(app, prompts)
