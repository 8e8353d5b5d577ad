"""Random schemas and data: every engine leaves exactly the rows that the model of the rules does.

MODEL_SEEDS=1000 tries more.
"""
from collections import Counter

import pytest

from support.basic_setup import recorded
from support.sql_model import CASES, Case, large_case


def total(result, name):
    return sum(target.get(name, 0) for target in result.json["targets"])


@pytest.mark.parametrize("engine, seed", CASES)
def test_a_sweep_agrees_with_the_model_row_for_row(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    database = new_database(engine)
    case.arrange(sweep, database, page_size=3)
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


@pytest.mark.parametrize("engine, seed", CASES[::4])
def test_a_subject_in_pieces_ends_as_the_model_says(sweep, new_database, engine, seed):
    case, outcome = large_case(seed)
    database = new_database(engine)
    case.arrange(sweep, database, page_size=1, split_subjects=True, **(
        {"calls_per_minute": 100_000} if engine == "d1" else {}))

    sweep.run("--dry-run").expect(0, rows=outcome.erased)
    result = sweep.run().expect(0, erased_rows=outcome.erased)

    assert {table.name: table.read(database) for table in case.tables} == outcome.left
    assert recorded(sweep) == (1, outcome.erased) and total(result, "others_rows") == outcome.others


@pytest.mark.parametrize("engine, seed", CASES[::4])
def test_find_counts_each_of_many_keys_as_it_would_alone(sweep, new_database, engine, seed):
    case = Case(f"case {seed}")
    case.arrange(sweep, new_database(engine), page_size=3)
    keys = case.gone[:4] + case.living[:2]

    together = sweep.command("find", "--json", "--", *keys).expect(0).json_lines

    assert [line["targets"] for line in together] == [
        sweep.command("find", "--json", "--", key).expect(0).json["targets"] for key in keys]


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
