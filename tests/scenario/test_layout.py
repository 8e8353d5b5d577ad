"""`make lint` keeps the includes pointing one way."""
import subprocess
import sys

import pytest

from support import ROOT


def check(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return subprocess.run([sys.executable, ROOT / "scripts/check-layout", *files], cwd=folder,
                          capture_output=True, text=True)


def includes(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def test_arrows_that_point_down_pass(tmp_path):
    result = check(tmp_path, {"cli/a.c": includes("sweep.h", "adapters/drivers.h"),
                              "sweep.c": includes("sweep.h", "core/run/a.h"),
                              "core/run/a.c": includes("core/run/a.h", "core/erase/a.h"),
                              "adapters/x/a.c": includes("core/ports/a.h", "base/a.h")})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("files, words", [
    ({"core/request/a.c": includes("core/run/a.h")}, "against the arrows"),
    ({"core/evidence/a.c": includes("core/absence/a.h")}, "against the arrows"),
    ({"base/a.c": includes("core/ports/a.h")}, "against the arrows"),
    ({"adapters/a.c": includes("core/erase/a.h")}, "against the arrows"),
    ({"core/run/a.c": includes("adapters/drivers.h")}, "against the arrows"),
    ({"cli/a.c": includes("adapters/sqlite/sqlite.h")}, "against the arrows"),
    ({"base/a.c": includes("base/b.h"), "base/b.h": includes("base/a.h")}, "circle"),
    ({"adapters/x/a.c": includes("adapters/y/a.h"), "adapters/y/b.c": includes("adapters/x/b.h")},
     "circle"),
    ({"core/loose.c": ""}, "no layer"),
    ({"cli/a.c": "#include <sqlite3.h>"}, "belongs in adapters/sqlite/"),
    ({"core/run/a.c": "ledger->operations->write();"}, "calls a port"),
    ({"cli/a.c": "struct search {", "base/b.c": "struct search {"}, "several meanings"),
])
def test_a_breach_is_named(tmp_path, files, words):
    result = check(tmp_path, files)
    assert result.returncode == 1 and words in result.stderr
