"""The benchmarks. Each docstring gives its method; `measure` says how any one run is taken."""

from benchmarks.accuracy import main_timing, timing
from benchmarks.capacity import capacity, capacity_answers, capacity_sockets
from benchmarks.chains import chains
from benchmarks.cpu import chatflow, cpu, main_job
from benchmarks.memory import hundred_thousand, live, scale
from benchmarks.outputs import outputs
from benchmarks.uploads import uploads
from benchmarks.watching import watching

_ALL = (
    cpu,
    chatflow,
    main_job,
    timing,
    main_timing,
    live,
    hundred_thousand,
    scale,
    uploads,
    watching,
    outputs,
    chains,
    capacity,
    capacity_sockets,
    capacity_answers,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}
