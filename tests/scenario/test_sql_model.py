"""Random schemas and data: every engine leaves exactly the rows that the model of the rules does.

MODEL_SEEDS=1000 tries more.
"""
import os

import pytest

from support.sql_model import COLUMNS, Case

SEEDS = int(os.environ.get("MODEL_SEEDS", 40))
CASES = [*(("sqlite", seed) for seed in range(SEEDS)),
         *(("postgres", -seed) for seed in range(1, SEEDS // 3)),
         *(("d1", SEEDS + seed) for seed in range(SEEDS // 5))]


@pytest.mark.parametrize("engine, seed", CASES)
def test_a_sweep_agrees_with_the_model_row_for_row(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    database = new_database(engine)
    case.build(database)
    sweep.catalog["page_size"] = 3
    sweep.subject(database.truth(), key=case.key_type)
    sweep.store("app", database.store(*(target.settings() for target in case.targets)))
    left, erased, held = case.outcome()

    result = sweep.run()

    assert result.json["errors"] == []
    assert {name: database.rows(f"SELECT {', '.join(COLUMNS)} FROM {name} ORDER BY id")
            for name in left} == left
    result.expect(3 if held else 0, erased_rows=erased)


def test_the_cases_are_worth_running():
    outcomes = [Case(f"case {seed}").outcome() for _, seed in CASES]
    assert sum(erased > 0 and held for _, erased, held in outcomes) > len(CASES) / 4
    assert sum(erased > 0 and not held for _, erased, held in outcomes) > len(CASES) / 10
