"""The files that an export must not replace."""

from collections.abc import Iterator
from pathlib import Path

from simulator.core.language import english
from simulator.errors import InputError
from simulator.scenario.secrets import endpoints_in
from simulator.store.copies import copies_in
from simulator.store.run import Run
from simulator.store.schema import SCHEMAS


def refuse_own_file(run: Run, out: Path) -> None:
    files = run.paths
    own = [files.manifest_file, files.summary_file, files.report_file, files.persona_file]
    own += [*map(files.table_file, SCHEMAS), *files.journal.glob("*"), *run.folder.glob("*.ledger")]
    if out.resolve() in map(Path.resolve, own):
        raise InputError(
            english("--out {file}: is one of the run's own files. Choose another name.", file=out)
        )


def inputs_of(run: Run) -> Iterator[Path]:
    scenario, source = run.manifest.scenario, run.manifest.source
    named = [source, *(scenario.get(key) for key in ("personas", "questions", "replay", "reference"))]
    named += (section.get(key) for _, section in endpoints_in(scenario) for key in ("ca_file", "dsl"))
    yield from (Path(path) for path in named if isinstance(path, str))
    yield from (Path(source or "scenario").parent / written for written in copies_in(run.folder))
