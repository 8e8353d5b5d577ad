"""`make mutants` is slow and seldom run, so this notices a rule whose code has moved."""
from mutation.break_rules import ROOT, read_rules


def test_every_rule_still_finds_its_code_and_its_tests():
    rules = list(read_rules())
    assert rules
    for rule in rules:
        source = (ROOT / rule.file).read_text()
        assert rule.broken(source) != source, rule.name
        assert len(list(ROOT.glob(f"tests/*/test_{rule.tests}.py"))) == 1, rule.name
