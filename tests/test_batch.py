import csv
import gc
import itertools
import json
import os
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.exhaustive import Exhaustive
from tests.random_models import random_model
from tests.unreliable import FATAL, LATE, Unreliable
from xailogic.batch import Run, explain_many
from xailogic.comparison.generators import random_model as generated
from xailogic.features.feature import Feature
from xailogic.models.model import altered
from xailogic.solvers.isolate import Worker

MODEL = generated("rf", features=6, nodes=7, trees=3)
ROWS = [list(row) for row in itertools.product((0, 1), repeat=6)][1:-1:5]


def steady(results):
    return [result.to_dict() | {"seconds": 0, "details": {}} for result in results]


def saved(path):
    """A file's records, without their times."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        records = csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        return [record | {"seconds": 0, "details": {}} for record in records]


@pytest.fixture(scope="module")
def explainer():
    with xl.Explainer(MODEL) as explainer:
        yield explainer


@pytest.fixture(params=["out.jsonl", "out.csv"])
def output(request, tmp_path):
    return tmp_path / request.param


def test_each_row_gets_its_own_minimal_reason(explainer):
    batch = explainer.explain_many(np.array(ROWS))
    assert [result.row for result in batch] == ROWS
    assert all(Exhaustive(MODEL, result.row).minimal(result.indices) for result in batch)


def test_options_reach_the_method(explainer):
    batch = explainer.explain_many(iter(ROWS), "counterfactual", weights={"x1": 3}, frozen=["x2"])
    wanted = [Exhaustive(MODEL, row).nearest("l0", {1: 3}, frozen=[2]) for row in ROWS]
    assert [result.cost for result in batch] == wanted


def test_an_enumeration_gives_every_answer_of_each_row(explainer):
    for outcome, row in zip(explainer.explain_many(ROWS, "reasons").rows, ROWS, strict=True):
        assert outcome.complete
        assert {result.indices for result in outcome.results} == {*Exhaustive(MODEL, row).reasons()}


def test_a_limit_is_not_a_time_out(explainer):
    rows = explainer.explain_many(ROWS, "reasons", limit=1).rows
    assert not all(row.complete for row in rows)
    assert not any(row.timed_out for row in rows)
    shares = explainer.explain_many(ROWS, "attribution", limit=1)
    assert "feasible" in {result.status for result in shares}
    assert not any(row.timed_out for row in shares.rows)
    assert all(row.timed_out for row in xl.Explainer(MODEL, "clingo", 0).explain_many(ROWS).rows)


def test_a_query_is_asked_of_each_row(explainer):
    batch = explainer.explain_many(ROWS, "query", text="AllPos(v)", variable="v")
    assert [result.holds for result in batch] == [label == 1 for label in MODEL.predict(ROWS)]


def test_a_bad_row_costs_only_itself(explainer):
    batch = explainer.explain_many([ROWS[0], [1, 0], [7] * 6, ROWS[1]])
    assert [result.status for result in batch] == ["solved", "unknown", "unknown", "solved"]
    assert {number: type(error) for number, error in batch.errors.items()} == {
        1: xl.DataError,
        2: xl.DataError,
    }
    assert batch.to_frame()["status"].tolist() == ["solved", "error", "error", "solved"]


def test_a_frame_keeps_its_ids(explainer):
    frame = pd.DataFrame(ROWS[:2], columns=MODEL.inner.columns.names).assign(id=["a", "b"])
    batch = explainer.explain_many(frame[frame.columns[::-1]])
    table = batch.to_frame()
    assert table["id"].tolist() == ["a", "b"]
    assert table["features"].tolist() == [explainer.reason(row).features for row in ROWS[:2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "because"}, "unknown kind"),
        ({"radius": 1}, "no option radius"),
        ({"kind": "robustness"}, "needs the option radius"),
        ({"exclude": ["nothing"]}, "no feature 'nothing'"),
        ({"kind": "query", "text": "AllPos(x)"}, "not free"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_a_bad_question_stops_the_batch_and_spares_the_file(explainer, output, arguments, message):
    output.write_text("earlier work")
    with pytest.raises(xl.QueryError, match=message):
        explainer.explain_many(ROWS, output=output, **arguments)
    assert output.read_text() == "earlier work"


def test_resuming_after_a_cut_anywhere_gives_the_same_file(explainer, output):
    rows = [row for row in ROWS if len(Exhaustive(MODEL, row).reasons()) > 1][:3]
    explain_many(explainer, rows, "reasons", output=output)
    whole, wanted = output.read_bytes(), saved(output)
    ends = [place + 1 for place, byte in enumerate(whole) if byte == ord("\n")]
    resumed = set()
    for cut in [0, 2, 20, *(end - back for end in ends for back in (0, 1, 40))]:
        output.write_bytes(whole[:cut])
        batch = explain_many(explainer, rows, "reasons", output=output, resume=True)
        assert saved(output) == wanted
        assert [*batch.resumed, *(row.number for row in batch.rows)] == [0, 1, 2]
        resumed.add(len(batch.resumed))
    assert resumed == {0, 1, 2, 3}


def test_resuming_tries_a_failed_row_again_and_restores_the_order(explainer, output):
    explain_many(explainer, ROWS, output=output)
    wanted = saved(output)
    explain_many(explainer, [ROWS[0], [], *ROWS[2:5]], output=output)
    assert explain_many(explainer, ROWS, output=output, resume=True).resumed == (0, 2, 3, 4)
    assert saved(output) == wanted


def test_resuming_refuses_another_model_question_or_data(explainer, output):
    explain_many(explainer, ROWS[:3], output=output)
    before = output.read_bytes()
    for other, rows, options in [
        (xl.Explainer(generated("rf", features=6, seed=1)), ROWS, {}),
        (xl.Explainer(MODEL, assume="x.x0 = 0"), ROWS, {}),
        (xl.Explainer(MODEL, actions={"x0": "fixed"}), ROWS, {}),
        (xl.Explainer(MODEL, groups={"pair": ["x0", "x1"]}), ROWS, {}),
        (explainer, ROWS, {"kind": "minimum-reason"}),
        (explainer, ROWS, {"exclude": ["x0"]}),
        (explainer, ROWS[1:], {}),
    ]:
        with pytest.raises(xl.XailogicError, match="cannot resume"):
            explain_many(other, rows, output=output, resume=True, **options)
    assert output.read_bytes() == before


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "notes", '{"a": 1}\n', "[1]\n", "\xff\n"])
def test_resuming_leaves_a_foreign_file_alone(explainer, output, text):
    output.write_text(text, encoding="latin-1")
    with pytest.raises(xl.XailogicError, match="cannot resume"):
        explain_many(explainer, ROWS, output=output, resume=True)
    assert output.read_text(encoding="latin-1") == text


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("name", ["rows.csv", "model.json", "data.csv"])
def test_an_input_is_never_the_output_under_any_name(tmp_path, monkeypatch, link, name):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")
    for table in ("rows.csv", "data.csv"):
        pd.DataFrame(ROWS, columns=MODEL.inner.columns.names).to_csv(table, index=False)
    link(name, "out.csv")
    before = (tmp_path / name).read_bytes()
    explainer = xl.Explainer(xl.load("model.json", data="data.csv"))
    with pytest.raises(xl.XailogicError, match="is an input"):
        explain_many(explainer, "rows.csv", output="out.csv")
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("resume", [False, True])
def test_a_second_batch_on_one_file_is_refused_at_once(explainer, output, link, resume):
    first = Run(explainer, ROWS, xl.Question(), output=output)
    alias = output.with_stem("alias") if link else output
    if link:
        link(output, alias)
    for _ in itertools.chain([None], first):
        with pytest.raises(xl.XailogicError, match="another batch is writing it"):
            Run(explainer, ROWS, xl.Question(), output=alias, resume=resume)
    assert len(saved(output)) == len(ROWS)
    assert len(explain_many(explainer, ROWS, output=alias, resume=True).resumed) == len(ROWS)


def test_a_batch_that_writes_nothing_leaves_no_file(explainer, output):
    with pytest.raises(xl.QueryError):
        explain_many(explainer, ROWS, output=output, exclude=["nothing"])
    Run(explainer, ROWS, xl.Question(), output=output)
    assert not output.exists()


def test_a_spreadsheet_sees_only_text(tmp_path):
    names = ["=cmd|' /C calc'!A0", '+a,"b"', "@c\r\n=d", "-名\x1b[2J", "\t=e", "＝f"]
    model = altered(MODEL, features=tuple(Feature(n, "boolean") for n in names), classes=("=1", -2))
    batch = explain_many(xl.Explainer(model), ROWS, "reasons", output=tmp_path / "out.csv")
    records = saved(tmp_path / "out.csv")
    assert len(records) == len(batch) == (tmp_path / "out.csv").read_bytes().count(b"\n") - 1
    cells = {cell for record in records for cell in record.values() if isinstance(cell, str)}
    assert {"'=1", "-2"} <= cells and any("名" in cell for cell in cells)
    for cell in cells - {"-2"}:
        assert cell.isprintable() and not cell.lstrip().startswith(tuple("=+-@＝"))


def test_a_run_keeps_no_results():
    model = random_model(0, "dt", boolean=6)
    held = {}
    tracemalloc.start()
    for outcome in Run(xl.Explainer(model), ROWS * 50, xl.Question()):
        if outcome.number in (100, 600):
            gc.collect()
            held[outcome.number] = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held[600] - held[100] < 500 * 40


def test_jobs_give_the_same_results_and_keep_their_explainers(explainer):
    batch = explain_many(Unreliable(MODEL), ROWS * 3, jobs=2)
    assert steady(batch) == steady(explainer.explain_many(ROWS * 3))
    assert len({result.details["explainer"] for result in batch}) <= 2


def test_rows_are_saved_as_they_finish_and_end_in_order(tmp_path):
    # The first row cannot finish until a later one has been written.
    output = tmp_path / "out.jsonl"
    explainer = Unreliable(MODEL)
    explainer.gate = output
    batch = explain_many(explainer, [LATE, *ROWS], jobs=2, output=output)
    assert [result.row for result in batch] == [LATE, *ROWS]
    assert [record["row"] for record in saved(output)] == [r.to_dict()["row"] for r in batch]
    assert [record["row_number"] for record in saved(output)] == list(range(len(batch)))


def test_a_dead_worker_costs_one_row(explainer):
    batch = explain_many(Unreliable(MODEL), [*ROWS[:4], FATAL, *ROWS[4:]], jobs=2)
    assert {number: str(error) for number, error in batch.errors.items()} == {
        4: "its worker process died"
    }
    assert steady([*batch[:4], *batch[5:]]) == steady(explainer.explain_many(ROWS))


def test_a_death_among_many_rows_in_one_message_is_blamed_on_its_own_row(explainer):
    before, after = ROWS * 30, ROWS * 5
    batch = explain_many(Unreliable(MODEL), [*before, FATAL, *after], jobs=2)
    assert list(batch.errors) == [len(before)]
    others = [*batch[: len(before)], *batch[len(before) + 1 :]]
    assert steady(others) == steady(explainer.explain_many(before + after))


@pytest.mark.slow
def test_the_same_call_runs_on_a_dask_cluster(explainer, tmp_path):
    import dask
    from distributed import Client, LocalCluster

    place = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        batch = explain_many(Unreliable(MODEL), ROWS, jobs=-1)
        kept = client.run(lambda: "xailogic.batch.jobs" in __import__("sys").modules)
        damaged = explain_many(Unreliable(MODEL), [FATAL, *ROWS[:3]], jobs=-1)
    assert any(kept.values())
    assert steady(batch) == steady(explainer.explain_many(ROWS))
    assert list(damaged.errors) == [0]
    assert steady(damaged[1:]) == steady(batch[:3])


def test_no_more_workers_start_than_there_are_rows_and_none_is_left(explainer, monkeypatch):
    started = []

    class Counted(Worker):
        def __init__(self):
            super().__init__()
            started.append(self)

    monkeypatch.setattr("xailogic.batch.jobs.Worker", Counted)
    batch = explainer.explain_many(ROWS[:2], jobs=99)
    assert len(batch) == 2 and not batch.errors
    assert [worker.alive for worker in started] == [False, False]


def test_a_program_in_a_file_is_run_on_each_row(tmp_path):
    path = tmp_path / "flip.lp"
    path.write_text("instance(x). :- not subsumed(x, u). :- not all_pos(x).")
    explainer = xl.Explainer(xl.BNN([([[1, 1]], [2])]))
    batch = explainer.explain_many([[1, 1], [0, 1]], kind="run", text=path)
    assert [result.holds for result in batch] == [True, False]
