"""Lets time pass for a running program, through tests/live/clock.c."""
from .faults import build_preload


class SkippingClock:
    def __init__(self, folder):
        self._folder = folder
        self.environment = {"LD_PRELOAD": str(build_preload("tests/live/clock.c", folder)),
                            "WAITED": str(folder / "waited"), "FROZEN": str(folder / "frozen")}

    def _add(self, name, seconds):
        with (self._folder / name).open("ab") as file:
            file.truncate(file.tell() + round(seconds * 1000))

    def wait(self, seconds):
        """The program finds that whatever it is doing has taken so much longer."""
        self._add("waited", seconds)

    def freeze(self, seconds):
        """The program finds that it has not run at all for so long."""
        self._add("frozen", seconds)
