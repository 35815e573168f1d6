"""Runs one tool in its own environment: `python -m benchmarks.peers.worker ADAPTER`.

It imports the tool once, and forks for each order on standard input, so that no workload inherits
another's state or memory. Every order is answered by JSON lines, of which the last has "memory".
"""

import gc
import importlib
import json
import os
import pickle
import resource
import signal
import sys
import warnings

import sklearn.ensemble
import xgboost  # noqa: F401

from benchmarks.peers.adapters import Job

_SETUP_SECONDS = 60
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def cpu():
    """While a CPU timer is set, `time.process_time` moves only in ticks of milliseconds."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE


def timed(limit, call, *arguments):
    """The call's value and CPU time. Past the limit SIGPROF ends the process, even inside C."""
    signal.setitimer(signal.ITIMER_PROF, limit)
    started = cpu()
    value = call(*arguments)
    seconds = cpu() - started
    signal.setitimer(signal.ITIMER_PROF, 0)
    return value, seconds


def work(adapter, order, send):
    send(inherited=peak())
    with open(order["path"], "rb") as file:
        trained = pickle.load(file)
    # Visiting every object makes the fork copy its pages now, and not on the tool's clock.
    gc.collect()
    gc.freeze()
    spare = trained["spare"] if order["spare"] else None
    job = Job(order["task"], trained["estimator"], trained["table"], spare, order["limit"])
    answer, seconds = timed(_SETUP_SECONDS, adapter.prepare, job)
    send(setup=seconds)
    answers, spent = zip(trained["rows"][: order["rows"]], trained["labels"], strict=False), 0.0
    for row, label in answers:
        found, seconds = timed(job.limit, answer, row, label)
        send(seconds=seconds, **found._asdict())
        if (spent := spent + seconds) > order["budget"]:
            break


def serve(name):
    # Tools print, some from C.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    adapter = importlib.import_module(name)
    warnings.simplefilter("ignore")
    # On first use scikit-learn searches every installed package for plug-ins, which is an import.
    sklearn.ensemble.RandomForestClassifier(1).fit([[0]], [0])

    def send(**fields):
        print(json.dumps(fields), file=channel, flush=True)

    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                work(adapter, json.loads(line), send)
            except Exception as error:
                send(error=f"{type(error).__name__}: {error}"[:200])
            finally:
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        code = os.waitstatus_to_exitcode(status)
        if code and code != -signal.SIGPROF:
            send(error=f"ended with status {code}")
        send(memory=usage.ru_maxrss / _MEGABYTE, libraries=peak(), late=code == -signal.SIGPROF)


if __name__ == "__main__":
    serve(sys.argv[1])
