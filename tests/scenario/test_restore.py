"""`replay` and `filter`: erasures that outlive a restore."""
import json
import shutil

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, recorded, snapshot, write_after_deletes


def replay(sweep, *arguments):
    return sweep.command("replay", "--json", *arguments)


def backup(*databases):
    """Gives the function that restores them."""
    copies = [(shutil.copy(database.path, f"{database.path}.backup"), database.path)
              for database in databases]
    return lambda: [shutil.copy(copy, path) for copy, path in copies]


def leave(sweep, setup, key):
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{key}'")
    sweep.command("erase", key).expect(0)


@pytest.fixture
def numbered(sweep):
    """Integer keys. Account 7 has been erased, and a new person has its number."""
    accounts = sweep.sqlite("accounts").create("profiles", "id integer PRIMARY KEY", [1, 2])
    app = sweep.sqlite("app").create("activity", "profile_id integer", [1, 2, 7])
    sweep.subject(accounts.truth(), key="integer").store("app", app.store("activity"))
    sweep.command("erase", "7").expect(0)
    accounts.insert("profiles", [7])
    app.insert("activity", [7])
    return app


def test_a_replay_erases_what_a_restored_store_brought_back_and_nothing_else(sweep, setup):
    restore = backup(setup.app)
    leave(sweep, setup, LIVING[0])
    sweep.command("pause", "--reason", "restore").expect(0)
    restore()
    setup.app.insert("activity", [f" {LIVING[0]} "])
    before = snapshot(sweep.folder)

    replay(sweep, "--dry-run").expect(0, state="planned", rows=2)
    assert snapshot(sweep.folder) == before
    replay(sweep).expect(0, state="verified", orphan_subjects=1, rows=2)

    assert setup.app.values("activity") == {*LIVING[1:], *GONE}
    assert recorded(sweep) == (1, 3)
    sweep.command("resume").expect(0)
    sweep.run().expect(0, state="verified", rows=len(GONE))


def test_subjects_that_a_restored_truth_shows_alive_are_listed_and_need_living(sweep, setup):
    sweep.store("accounts", setup.accounts.store({"table": "profiles", "column": "id"}))
    restore = backup(setup.app, setup.accounts)
    sweep.run().expect(0)
    leave(sweep, setup, LIVING[0])
    restore()

    replay(sweep).expect(3, state="blocked", rows=len(GONE),
                         alive=[{"subject": "profile", "key": LIVING[0]}])
    assert setup.swept()
    replay(sweep, "--living").expect(0, state="verified", rows=2)

    assert setup.app.values("activity") == setup.accounts.values("profiles", "id") == {*LIVING[1:]}


def test_a_replay_without_its_truth_erases_nothing(sweep, setup, api):
    restore = backup(setup.app)
    sweep.run().expect(0)
    restore()
    api.inject(proxy.status(503))

    replay(sweep).expect(1, rows=0)

    assert setup.untouched()


def test_a_replay_whose_rows_remain_is_not_verified(sweep, setup, new_database, new_proxy):
    database = new_database("d1").create("activity", "profile_id text", LIVING + GONE)
    front = new_proxy(database.server.url)
    sweep.store("app", database.store("activity", url=front.url))
    sweep.run().expect(0)
    database.insert("activity", GONE)
    write_after_deletes(front, database, GONE[0])

    assert replay(sweep).expect(1).target("activity")["state"] == "failed"

    assert database.values("activity") == {*LIVING, GONE[0]}


def test_a_reused_integer_is_neither_replayed_nor_filtered(sweep, numbered):
    replay(sweep).expect(3, rows=0, alive=[{"subject": "profile", "key": "7"}])
    assert "reused" in replay(sweep, "--living").expect(2).stderr
    assert sweep.command("filter", "--field", "id", stdin='{"id":7}\n').stdout == '{"id":7}\n'

    assert numbered.values("activity") == {1, 2, 7}


def test_living_leaves_integer_kinds_alone_beside_others(sweep, numbered):
    teams = sweep.sqlite("accounts").create("teams", "id text", LIVING[:1])
    numbered.create("boards", "team text", LIVING[:1])
    sweep.subject(teams.truth("teams"), "team")
    targets = sweep.catalog["stores"]["app"]["targets"]
    targets[0]["subject"] = "profile"
    targets.append({"table": "boards", "column": "team", "subject": "team"})

    replay(sweep, "--living").expect(3, rows=0)

    assert numbered.values("activity") == {1, 2, 7}


def sift(sweep, events, *arguments):
    return sweep.command("filter", "--field", "user", *arguments, stdin=events)


def test_the_filter_drops_erased_subjects_and_passes_the_rest_byte_for_byte(sweep, setup):
    sweep.command("erase", GONE[0]).expect(0)
    kept = [f'\ufeff{{ "user" : "{LIVING[0]}", "n": 1.50, "big": 12345678901234567890 }}\r\n', "\n",
            '{"user":null,"é":"\\u00e9"}\n', f'{{"user":"{GONE[1]}"}}']
    dropped = f'{{"user":"{GONE[0].upper()}"}}\n'

    assert sift(sweep, dropped.join(kept)).expect(0).stdout == "".join(kept)


def test_the_filter_tells_neighbouring_64_bit_keys_apart(sweep, numbered):
    sweep.command("erase", "9007199254740993").expect(0)
    neighbour = '{"user":9007199254740992}\n'

    assert sift(sweep, neighbour + '{"user":9007199254740993}\n').stdout == neighbour


def test_the_filter_keeps_lines_whole_across_its_blocks(sweep, setup):
    sweep.command("erase", GONE[0]).expect(0)
    lines = [json.dumps({"user": key, "text": "x" * 700_001}) + "\n"
             for key in [LIVING[0], GONE[0]] * 8]

    assert sift(sweep, "".join(lines)).expect(0).stdout == "".join(lines[::2])


def test_the_filter_follows_dots_and_may_pass_events_without_the_field(sweep, setup):
    sweep.command("erase", GONE[0]).expect(0)
    events = f'{{"by":{{"id":"{GONE[0]}"}}}}\n{{"by":"cron"}}\n'

    result = sweep.command("filter", "--field", "by.id", "--allow-missing", stdin=events)

    assert result.expect(0).stdout == '{"by":"cron"}\n'


BULK = '"bulk":[' + '{"user":0,"by":[]},' * 5000 + "0]"


def test_a_long_line_is_judged_like_a_short_one(sweep, setup):
    sweep.command("erase", GONE[0]).expect(0)
    lines = [text.replace("KEY", f'"{key}"') + "\n" for key in (LIVING[0], GONE[0]) for text in (
        '{' + BULK + ', "by" : {' + BULK + ',"id":KEY}}',
        '{"by\\u002eid":KEY,"by":1,' + BULK + '}')]

    result = sweep.command("filter", "--field", "by.id", stdin="".join(lines))

    assert result.expect(0).stdout == "".join(lines[:2])


@pytest.mark.parametrize("line", [
    '{"user":null,' + BULK + ',"user":null}', '{"user":null,' + BULK + "]}", '{"user":null,' + BULK,
    '{"user":null,"a":' + "[" * 70_000 + "]" * 70_000 + "}", '{"user":[],' + BULK + "}",
    '{"user":null,"a":"\0"}', r'{"user":null,"a":"\u0000\u00"}', '{"user":' + "1-" * 40 + "}",
    "{", "[]", '{"usr":1}', '{"user":"nobody"}', '{"user":7}', f'{{"user":["{GONE[0]}"]}}',
    f'{{"user":"{LIVING[0]}","user":"{GONE[0]}"}}', f'{{"user":"{LIVING[0]}"}} {{}}',
    '{"user":null,"text":"' + "x" * (17 << 20) + '"}'], ids=lambda line: line[:20])
def test_a_line_that_cannot_be_judged_stops_the_filter(sweep, setup, line):
    good = f'{{"user":"{LIVING[0]}"}}\n'

    result = sift(sweep, f"{good}{line}\n{good}").expect(1)

    assert result.stdout == good
    assert "line 2" in result.stderr and GONE[0] not in result.stderr


@pytest.mark.parametrize("other", [
    r'"a":"x\u0000y"', r'"user\u0000":1', r'"a":["\ud83d", "\ude00\ud83d\ud83d\ude00"]',
    r'"a":"\\u0000","b":"\\\u0000\""', '"a":-1.' + "7" * 80 + "e-5", BULK + r',"a":"\u0000"'],
    ids=lambda other: other[:20])
def test_other_fields_may_hold_whatever_json_allows(sweep, setup, other):
    sweep.command("erase", GONE[0]).expect(0)
    kept, dropped = (f'{{{other},"user":"{key}"}}\n' for key in (LIVING[0], GONE[0]))

    assert json.loads(kept) and sift(sweep, dropped + kept).expect(0).stdout == kept


@pytest.mark.parametrize("key", [r"ann\u0000", r"ann\ud83d"])
def test_a_text_key_that_cannot_be_read_whole_stops_the_filter(sweep, setup, key):
    setup.profile["key"] = "text"

    assert "not a valid text key" in sift(sweep, f'{{"user":"{key}"}}\n').expect(1).stderr


def test_the_filter_stops_when_the_truth_cannot_say(sweep, setup, api):
    sweep.command("erase", GONE[0]).expect(0)
    api.inject(proxy.status(503))

    assert sift(sweep, f'{{"user":"{GONE[0]}"}}\n').expect(1).stdout == ""


def filtered(sweep, key):
    event = f'{{"id": "{key}"}}\n'
    return not sweep.command("filter", "--field", "id", stdin=event).expect(0).stdout


def test_the_filter_passes_an_erased_subject_who_is_now_kept(sweep, setup):
    sweep.run().expect(0)
    setup.profile["keep"] = GONE[:1]
    assert [filtered(sweep, key) for key in GONE[:2]] == [False, True]


def test_a_batch_that_was_undone_buries_nobody(sweep, setup):
    setup.app.execute("CREATE TRIGGER refuse BEFORE DELETE ON activity "
                      "BEGIN SELECT RAISE(ABORT, 'no'); END")
    sweep.run().expect(1)
    assert len(sweep.ledger.values("tombstones", "subject")) == 5
    assert not any(filtered(sweep, key) for key in GONE)


def test_a_replay_warns_of_a_ledger_without_tombstones(sweep, setup):
    for _ in range(2):
        assert "no tombstone" in sweep.command("replay").expect(0).stderr
    sweep.run().expect(0)
    assert not sweep.command("replay").expect(0).stderr
