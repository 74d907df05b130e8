"""Measure doppelsim beside its peers, on loopback. Needs Linux and two otherwise idle cores.

Tables go to stdout as Markdown. A missed aim is a result; the exit code is 1 only if a run failed.
"""

import argparse
import os
import platform
import sys

from benchmarks.measure import PLAN, RunFailed, prepare_machine
from benchmarks.peers import VERSIONS
from benchmarks.suite import BENCHMARKS


def main() -> int:
    methods = "\n\n".join(f"{name}: {(run.__doc__ or '').strip()}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=methods,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    parser.add_argument("--short", action="store_true", help="no other tools, and 30%% of the turns for CPU")
    parser.add_argument(
        "--laps", type=int, default=PLAN.laps, help="how often each client runs for CPU and timing"
    )
    arguments = parser.parse_args()
    PLAN.is_short, PLAN.laps = arguments.short, arguments.laps
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark called {unknown[0]}; choose from {', '.join(BENCHMARKS)}")

    prepare_machine()
    peers = ", ".join(f"{name} {version}" for name, version in VERSIONS.items())
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores; {peers}.")
    if arguments.quick:
        print("Quick run: these figures and verdicts mean nothing.")
    exit_code = 0
    for name in arguments.names or BENCHMARKS:
        try:
            BENCHMARKS[name](arguments.quick)
        except RunFailed as failure:
            print(f"{name} was not measured. {failure}", file=sys.stderr)
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
