"""The files that an export must not replace."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simulator.errors import InputError, bad_input
from simulator.scenario.loading import paths_in, scenario_data
from simulator.store.copies import copies_in
from simulator.store.run import Run
from simulator.store.schema import SCHEMAS


def refuse_own_file(run: Run, out: Path) -> None:
    files = run.paths
    own = [files.manifest_file, files.summary_file, files.report_file, files.persona_file]
    own += [*map(files.table_file, SCHEMAS), *files.journal.glob("*"), *run.folder.glob("*.ledger")]
    if out.resolve() in map(Path.resolve, own):
        raise bad_input("--out {file}: is one of the run's own files. Choose another name.", file=out)


def inputs_of(run: Run) -> Iterator[Path]:
    source = Path(run.manifest.source or "scenario")
    yield from (source.parent / written for written in (source.name, *copies_in(run.folder)))
    yield from (Path(holder[key]) for holder, key in paths_in(run.manifest.scenario))
    # The run holds the rows of a `population` table, and only the scenario its path. It may have been edited.
    with suppress(InputError, AttributeError, TypeError):
        yield from (source.parent / holder[key] for holder, key in paths_in(scenario_data(source)))
