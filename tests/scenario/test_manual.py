"""The help, the manual, the completion and the documents agree with the program."""
import re
import subprocess

import pytest

from support import ROOT
from support.basic_setup import GONE, LIVING
from support.pages import blocks
from support.sweep import BINARY

MANUAL = (ROOT / "man/orphan-sweep.1").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(sweep):
    listing = sweep.command("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_in_help(text):
    """Each option as its letter, its name and whether it takes a value."""
    return {(letter, name, bool(value)) for letter, name, value
            in re.findall(r"^  (?:-(\w),|   ) --([a-z-]+)( [A-Z])?", text, re.M)}


def options_in_manual(text):
    return {(letter, name, bool(value)) for letter, name, value
            in re.findall(r"^\.It (?:Fl (\w) , )?Fl -([a-z-]+)( \w)?", text, re.M)}


def completions(sweep, *words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _orphan_sweep "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
             """
    return subprocess.check_output(["bash", "-c", script, ROOT / "scripts/completion.bash", BINARY,
                                    *words], env=sweep.environment, text=True).split()


def test_the_manual_has_exactly_the_commands_and_options_of_the_help(sweep):
    general, listing = MANUAL.split(".Sh COMMANDS\n")
    sections = {text.split()[0]: text for text in listing.split("\n.Sh ")[0].split(".Ss ")[1:]}
    assert sorted(sections) == sorted(commands(sweep))
    for command, section in sections.items():
        own, common = sweep.command(command, "--help").stdout.split("Options of every command")
        assert options_in_manual(section) == options_in_help(own), command
        assert options_in_manual(general) == options_in_help(common) != set()


@pytest.mark.parametrize("words, offered", [
    (["pa"], ["pause"]), (["-c", "x.json", "resu"], ["resume"]), (["--j"], ["--json"]),
    (["run", "--h"], ["--hold", "--help"]), (["pause", "--ho"], []), (["run", "--only", ""], []),
    (["--catalog", ""], []), (["--json", "ru"], ["run"])])
def test_bash_completes_commands_and_their_options(sweep, words, offered):
    assert completions(sweep, *words) == offered


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readmes_catalog_sweeps(sweep, new_database):
    accounts = new_database("postgres").create("profiles", "id uuid", LIVING)
    (sweep.folder / "accounts.url").write_text(accounts.url + "\n")
    social = sweep.sqlite("social").create("customer_activity", "profile_id text", LIVING + GONE)
    social.create("feedback", "profile_id text, anonymous integer")
    sweep.catalog = re.sub("/var/lib/orphan-sweep/|/srv/app/", "", blocks(PAGES[0], "json")[0])
    sweep.command("check").expect(0)
    sweep.run().expect(0, state="verified", rows=5)


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"\]\(([^)#]*)", PAGES[0].read_text()))


def test_bash_offers_every_command_and_option_of_the_help(sweep):
    assert completions(sweep, "") == commands(sweep)
    for command in commands(sweep):
        assert set(completions(sweep, command, "--")) == {
            f"--{name}" for _, name, _ in options_in_help(sweep.command(command, "--help").stdout)}
