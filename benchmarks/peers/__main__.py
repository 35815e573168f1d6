"""Time xailogic beside other explainers, check every answer, and print Markdown tables."""

import argparse
import json
import os
import platform
import sys
from contextlib import ExitStack, closing
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.peers import report
from benchmarks.peers.checks import Checker
from benchmarks.peers.comparison import Results
from benchmarks.peers.runner import Budget, Worker
from benchmarks.peers.tasks import TASKS
from benchmarks.peers.tools import TOOLS, interpreter
from benchmarks.peers.workloads import ROWS, TABLES, WORKLOADS, trained


def arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add, names = parser.add_argument, [tool.name.lower() for tool in TOOLS]

    def path(text):
        return Path(text).absolute()

    add("--data", type=path, metavar="FOLDER", help=f"holds NAME.csv for {', '.join(TABLES)}")
    add("--tasks", nargs="+", choices=TASKS, default=TASKS)
    add("--models", nargs="+", default=["*"], metavar="DATA:LEARNER", help="such as 'cancer:*'")
    add("--tools", nargs="+", choices=names, default=names, type=str.lower)
    add("--rows", type=int, default=ROWS, help=f"at most {ROWS}")
    add("--budget", type=float, default=3.0, help="seconds after which a tool starts no new row")
    add("--limit", type=float, default=6.0, help="seconds after which a peer's row is stopped")
    add("--seed", type=int, default=2027)
    add(
        "--json", type=path, metavar="FILE", help="raw results; a run replaces only what it re-runs"
    )
    add("--report", action="store_true", help="run nothing, and print the tables of --json")
    add("--cache", type=path, default=Path.home() / ".cache" / "xailogic-peers", metavar="FOLDER")
    add("--environments", type=path, metavar="FOLDER", help="one for each peer, by package name")
    add("--python", default=sys.executable, help="creates absent environments; OCEAN needs 3.12")
    options = parser.parse_args()
    if options.report and not (options.json and options.json.exists()):
        parser.error("--report needs an existing --json file")
    if min(options.rows, options.budget, options.limit) <= 0:
        parser.error("--rows, --budget and --limit must be positive")
    return options


def chosen(options):
    """The selected workloads, without those whose table is absent."""
    return [
        workload
        for workload in WORKLOADS
        if workload.task in options.tasks
        and any(fnmatch(f"{workload.data}:{workload.learner}", name) for name in options.models)
        and (
            workload.data not in TABLES
            or (options.data and (options.data / f"{workload.data}.csv").exists())
        )
    ]


def measure(options):
    """Yields the record of each tool on each workload."""
    workloads, budget = chosen(options), Budget(options.rows, options.budget, options.limit)
    if not workloads:
        sys.exit("no workload matches --tasks, --models and the tables in --data")
    options.cache.mkdir(parents=True, exist_ok=True)
    environments = options.environments or options.cache / "environments"
    pythons = {
        tool: interpreter(tool, environments, options.python)
        for tool in TOOLS
        if tool.name.lower() in options.tools and any(map(tool.answers, workloads))
    }
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(Worker(tool, python, options.cache)))
            for tool, python in pythons.items()
        ]
        for workload in workloads:
            if able := [worker for worker in workers if worker.tool.answers(workload)]:
                path = trained(workload, options.seed, options.data, options.cache)
                checker = Checker(path)
                with checker.explainer:
                    yield from (worker.run(workload, path, budget, checker) for worker in able)


def main():
    options = arguments()
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    saved = {"seed": options.seed, "machine": machine, "runs": {}}
    if options.json and options.json.exists():
        saved = json.loads(options.json.read_text())
    if not options.report:
        if saved["seed"] != options.seed:
            sys.exit(f"{options.json} was measured with --seed {saved['seed']}")
        for record in measure(options):
            saved["runs"][f"{record['workload']} {record['tool']}"] = record
            print(report.progress(record), file=sys.stderr)
            if options.json:
                options.json.write_text(json.dumps(saved))
    results = Results(saved["runs"].values())
    print(report.markdown(results, saved["seed"], saved["machine"]))
    return int(results.our_mistakes > 0)


if __name__ == "__main__":
    sys.exit(main())
