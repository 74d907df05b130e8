"""The benchmarks. Each docstring gives its method; `measure` says how any one run is taken."""

from benchmarks.accuracy import main_timing, timing
from benchmarks.capacity import capacity, capacity_answers, capacity_seeds, capacity_sockets
from benchmarks.chains import chains
from benchmarks.cpu import chatflow, cpu, main_job
from benchmarks.end_of_run import end_of_run
from benchmarks.memory import hundred_thousand, live, scale
from benchmarks.outputs import outputs
from benchmarks.report_size import report_size
from benchmarks.start_up import one_turn
from benchmarks.uploads import uploads
from benchmarks.watching import watching

_ALL = (
    one_turn,
    cpu,
    chatflow,
    main_job,
    timing,
    main_timing,
    live,
    hundred_thousand,
    scale,
    end_of_run,
    uploads,
    watching,
    outputs,
    chains,
    report_size,
    capacity,
    capacity_seeds,
    capacity_sockets,
    capacity_answers,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}
