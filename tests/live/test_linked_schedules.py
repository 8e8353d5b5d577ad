"""Schedules over linked stores, each held at the call that matters."""
from support.basic_setup import evidence
from support.linked import ORPHAN, SECOND_ORPHAN, owners, pointer, with_photos
from support.tables import target
from support.target_stores import Folder

SUBSCRIBERS = {**target("subscribers.email"), "via": pointer("photos.path")}


def test_an_instance_that_appears_meanwhile_keeps_the_parents_row_waiting(sweep, gated):
    def tenant(name):
        return sweep.sqlite(f"tenants/{name}").create("subscribers", "email text", ["p1", "a"])

    app = with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "a")])
    (sweep.folder / "tenants").mkdir()
    tenant("old")
    sweep.store("tenants", {"type": "sqlite", "paths": "tenants/*.db", "targets": [SUBSCRIBERS]})
    run = gated("run", "--json").until(lambda call: "INTO tombstones" in call.text)
    new = tenant("new")

    run.finish().expect(1, state="partial")
    assert owners(app) == {ORPHAN}
    sweep.run().expect(0, state="verified")
    assert new.values("subscribers", "email") == {"p1"}


def test_a_row_that_two_orphans_share_counts_once_after_a_kill(sweep, gated):
    with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "a"), (SECOND_ORPHAN, "a")])
    mail = sweep.sqlite("mail").create("subscribers", "email text", ["p1", "a"])
    sweep.store("mail", mail.store(SUBSCRIBERS))
    run = gated("run").until(lambda call: "INTO tombstones" in call.text)
    run.until(lambda call: call.erases).kill()

    sweep.run().expect(0)
    assert sum(line["rows"] for outcome in evidence(sweep, "outcome") for line in outcome["targets"]
               if line["target"] == "subscribers") == 1


def test_a_lookups_orphans_do_not_spare_each_other_in_a_further_round(sweep, gated):
    with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, "ann@x"), (SECOND_ORPHAN, "Ann@x")],
                target("photos.user_id", "lookup"))
    mail = sweep.sqlite("mail").create("subscribers", "email text, card text",
                                       [("p1", "kept"), ("ann@x", "card")])
    media = Folder(sweep.folder / "media")
    media.add(["kept", "card"])
    sweep.store("mail", mail.store(SUBSCRIBERS))
    sweep.store("media", {**media.connection, "targets": [
        {"pattern": "{key}", "via": pointer("subscribers.card", "mail")}]})
    run = gated("run", "--json").until(lambda call: "card" not in media.names())
    run.until(lambda call: "INTO evidence" in call.text)
    media.add(["card"])

    run.finish().expect(0, state="verified")
    assert mail.values("subscribers", "email") == {"p1"} and media.names() == ["kept"]
