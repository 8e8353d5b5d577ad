"""Breaks each rule of rules.txt in a copy of the sources, and expects a test to fail.

Usage: break_rules.py FOLDER [WORDS...], where WORDS choose rules by a part of their names.
"""
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["Makefile", "sweep.c", "sweep.h", "adapters", "base", "cli", "core", "scripts", "sql"]
TESTS_FAILED = 1


@dataclass
class Rule:
    name: str
    file: str
    tests: str
    words: str
    right: str
    wrong: str

    def broken(self, source):
        pattern = r"\s+".join(map(re.escape, self.right.split()))
        text, count = re.subn(pattern, lambda _: self.wrong, source)
        if count != 1:
            sys.exit(f'{self.name}: {self.file} has "{self.right}" {count} times')
        return text


def read_rules():
    for block in (ROOT / "tests/mutation/rules.txt").read_text().split("\n\n")[1:]:
        name, place, right, wrong = block.strip().split("\n")
        file, tests, *words = place.split()
        yield Rule(name, file, tests, " ".join(words), right[1:].strip(), wrong[1:].strip())


def build(folder):
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0 -w"],
                   cwd=folder, check=True)


def failing_test(rule, folder):
    [tests] = ROOT.glob(f"tests/*/test_{rule.tests}.py")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "--tb=no", tests, "-k", rule.words], cwd=ROOT,
        env={**os.environ, "ORPHAN_SWEEP_BIN": str(folder / "build/orphan-sweep"),
             "COLUMNS": "500"},
        capture_output=True, text=True)
    if result.returncode > TESTS_FAILED:
        sys.exit(f"{rule.name}: pytest could not run its tests\n{result.stdout}{result.stderr}")
    # An assertion in a fixture counts, but not a server that failed to start.
    failure = re.search(r"^(?:FAILED|ERROR(?=.* - [Aa]ssert)) \S+::(\S+)", result.stdout, re.M)
    return failure and failure[1]


def copy_sources(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.rmtree(folder / name, ignore_errors=True)
            shutil.copytree(ROOT / name, folder / name)
        else:
            shutil.copy2(ROOT / name, folder)
    shutil.rmtree(folder / "build", ignore_errors=True)


def main(folder, *words):
    folder = Path(folder).resolve()
    rules = [rule for rule in read_rules() if not words or any(word in rule.name for word in words)]
    unnoticed = 0
    copy_sources(folder)
    for rule in rules:
        rule.broken((folder / rule.file).read_text())
    for rule in rules:
        path = folder / rule.file
        source = path.read_text()
        path.write_text(rule.broken(source))
        build(folder)
        test = failing_test(rule, folder)
        path.write_text(source)
        unnoticed += not test
        print(f"{rule.name}: {test or 'UNNOTICED'}", flush=True)
    print(f"{len(rules)} rules broken, {unnoticed} unnoticed")
    return 1 if unnoticed or not rules else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
