"""Random schemas and data: a sweep and its undo give back the database as it was.

MODEL_SEEDS=1000 tries more.
"""
import pytest

from support.mistake import exact_rows
from support.sql_model import CASES, Case, large_case


def arrange(sweep, database, case, **settings):
    case.arrange(sweep, database, **settings)
    sweep.catalog["undo"] = {"keep": "1d"}


def state(database, case):
    """Without the references that the engine clears by itself, which no copy has."""
    rows = {}
    for table in case.tables:
        rows[table.name] = exact_rows(database, table.name) if table.on_delete != "SET NULL" else [
            row[:6] + row[7:] for row in table.read(database)]
    return rows


def let_dangling_rows_stay(sweep):
    for target in sweep.catalog["stores"]["app"]["targets"]:
        target.pop("dangling", None)


def undo_run(sweep, run):
    return sweep.command("undo", "--json", "--run", run.json["run"])


@pytest.mark.parametrize("engine, seed", CASES)
def test_an_undo_gives_back_what_a_sweep_took(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    database = new_database(engine)
    arrange(sweep, database, case, page_size=3, batch_subjects=case.random.choice([1, 2, 100]))
    before = state(database, case)
    swept = sweep.run()
    assert swept.json["errors"] == []
    database.insert("profiles", case.gone)
    let_dangling_rows_stay(sweep)

    undo_run(sweep, swept).expect(0 if swept.json["erased_rows"] else 1, warnings=[],
                                  withheld_rows=0)

    assert state(database, case) == before
    sweep.command("audit").expect(0)


@pytest.mark.parametrize("engine, seed", CASES)
def test_subjects_come_back_one_by_one_and_bring_nobody_else(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    database = new_database(engine)
    arrange(sweep, database, case, page_size=3)
    let_dangling_rows_stay(sweep)
    before = state(database, case)
    swept = sweep.run()

    def orphans():
        return {orphan["key"] for orphan in sweep.run("--dry-run", "--show-keys").json["orphans"]}

    still_there = orphans()
    for key in case.random.sample(case.gone, len(case.gone)):
        database.insert("profiles", [key])
        assert sweep.command("undo", "--json", "--", key).json["errors"] == []
        assert orphans() <= still_there
    assert undo_run(sweep, swept).json["left_alone"] == []

    assert state(database, case) == before


@pytest.mark.parametrize("engine, seed", CASES[::4])
def test_a_subject_who_went_in_pieces_comes_back_whole(sweep, new_database, engine, seed):
    case, _ = large_case(seed)
    database = new_database(engine)
    arrange(sweep, database, case, page_size=1, split_subjects=True)
    before = state(database, case)
    sweep.run().expect(0)
    database.insert("profiles", case.gone)

    sweep.command("undo", "--json", "--", *case.gone).expect(0)

    assert state(database, case) == before
