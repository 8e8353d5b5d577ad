"""The shipped schedules fire once a day, at 04:00 UTC, whatever the host's zone."""
import os
import re
import shutil
import subprocess
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from support import ROOT
from support.sweep import shifted_clock

ZONES = ["UTC", "Europe/Berlin", "America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe"]
CLOCK_CHANGE = datetime(2027, 3, 28, tzinfo=timezone.utc)  # in Berlin
FOUR = CLOCK_CHANGE.replace(hour=4)


@pytest.fixture
def host(tmp_path):
    """A folder with a catalog, and stand-ins for the programs that the crontab line calls."""
    (tmp_path / "catalog.json").touch()
    for name, body in ("orphan-sweep", 'echo "$@"'), ("systemctl", "test -e timer-is-active"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


def fires(host, instant, zone="UTC"):
    """Reads the line as cron does, and runs it if it is due at that local time."""
    line = (ROOT / "cron/orphan-sweep.cron").read_text().splitlines()[-1]
    minutes, *others, _, command = line.split(maxsplit=6)
    assert others == ["*"] * 4 and not re.search(r"(?<!\\)%", command) and len(command) < 998
    if instant.astimezone(ZoneInfo(zone)).minute % int(minutes.removeprefix("*/")):
        return False
    result = subprocess.run(
        ["sh", "-c", command.replace("\\%", "%")], cwd=host, check=True, text=True,
        capture_output=True, env={"PATH": f"{host}:{os.defpath}", "TZ": zone,
                                  "ORPHAN_SWEEP_CATALOG": "catalog.json",
                                  **shifted_clock(instant + timedelta(seconds=1))})
    assert result.stderr == "" and result.stdout in ("", "run --quiet\n")
    return bool(result.stdout)


@pytest.mark.parametrize("zone", ZONES)
def test_cron_fires_only_at_four_utc(host, zone):
    day = [CLOCK_CHANGE + timedelta(minutes=minute) for minute in range(24 * 60)]
    assert [instant for instant in day if fires(host, instant, zone)] == [FOUR]


def test_cron_mails_the_report_of_each_finished_quarter(host):
    [line] = re.findall(r"^0 9 2 1,4,7,10 \* orphan-sweep (.*)",
                        (ROOT / "cron/orphan-sweep.cron").read_text(), re.M)

    assert subprocess.check_output(["sh", "-c", line], cwd=host, text=True, env={
        "PATH": f"{host}:{os.defpath}", "ORPHAN_SWEEP_CATALOG": "catalog.json"}) \
        == "report --quarter last --quarters 4\n"


def test_cron_does_nothing_without_a_catalog(host):
    (host / "catalog.json").unlink()
    assert not fires(host, FOUR)


def test_cron_leaves_the_night_to_an_active_timer(host):
    (host / "timer-is-active").touch()
    assert not fires(host, FOUR)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("zone", ZONES[1:])
def test_the_timer_fires_only_at_four_utc(zone):
    [calendar] = re.findall(r"^OnCalendar=(.*)", (ROOT / "cron/orphan-sweep.timer").read_text(),
                            re.M)
    shown = subprocess.check_output(["systemd-analyze", "calendar", "--iterations=3",
                                     "--base-time=2027-03-27 00:00 UTC", calendar],
                                    env={**os.environ, "TZ": zone}, text=True)
    assert re.findall(r"in UTC\): \w+ (.*)", shown) \
        == [f"2027-03-{day} 04:00:00 UTC" for day in (27, 28, 29)]
