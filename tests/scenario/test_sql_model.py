"""Random schemas and data: every engine leaves exactly the rows that the model of the rules does.

MODEL_SEEDS=1000 tries more.
"""
import os
from collections import Counter

import pytest

from support.sql_model import Case

SEEDS = int(os.environ.get("MODEL_SEEDS", 60))
CASES = [*(("sqlite", seed) for seed in range(SEEDS)),
         *(("postgres", -seed) for seed in range(1, SEEDS // 3)),
         *(("d1", SEEDS + seed) for seed in range(SEEDS // 6))]


def total(result, name):
    return sum(target.get(name, 0) for target in result.json["targets"])


@pytest.mark.parametrize("engine, seed", CASES)
def test_a_sweep_agrees_with_the_model_row_for_row(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    database = new_database(engine)
    case.build(database)
    sweep.catalog["page_size"] = 3
    sweep.subject(database.truth(), **case.subject_settings())
    sweep.store("app", database.store(*(target.settings() for target in case.targets)))
    outcome = case.outcome()

    assert sweep.command("check").status in (0, 1)
    sweep.command("find", "--export", case.gone[0]).expect(0)
    planned = sweep.run("--dry-run").expect(3 if outcome.held else 0)
    result = sweep.run()

    assert result.json["errors"] == []
    assert {table.name: table.read(database) for table in case.tables} == outcome.left
    result.expect(planned.status, erased_rows=outcome.erased)
    assert total(result, "dangling_rows") == outcome.dangling
    if not outcome.held:
        assert total(result, "others_rows") == total(planned, "others_rows") == outcome.others
        assert planned.json["rows"] == outcome.erased


def test_the_cases_are_worth_running():
    cases = [Case(f"case {seed}") for _, seed in CASES]
    outcomes = [case.outcome() for case in cases]
    assert sum(outcome.erased > 0 and outcome.held for outcome in outcomes) > len(CASES) / 4
    assert sum(outcome.erased > 0 and not outcome.held for outcome in outcomes) > len(CASES) / 10
    assert sum(outcome.others > 0 and not outcome.held for outcome in outcomes) >= 2
    uses = Counter(word for case in cases for word in {
        *case.subject_settings(), *(word for target in case.targets for word in [
            *target.extras, target.action, target.bequeaths and "heir",
            target.table.shape if target.column == "a" else target.table.composite and "two"])})
    for word in "others dangling review match scrub heir two member list pattern wildcard".split():
        assert uses[word] >= 5, word
