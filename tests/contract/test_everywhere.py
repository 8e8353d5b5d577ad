"""One catalog with every store type."""
from collections import Counter

import pytest

TYPES = ["sqlite", "postgres", "d1", "files", "s3", "redis", "command", "meilisearch", "trino"]


@pytest.mark.extra
def test_a_closed_tenant_is_erased_everywhere_despite_an_outage(sweep, new_store):
    neighbours = [1, 1, 123]
    truth = sweep.sqlite("truth").create("tenants", "id integer", [1, 12, 123])
    sweep.subject(truth.truth("tenants"), "tenant", "integer")
    target_stores = {name: new_store(name, "integer") for name in TYPES}
    for name, store in target_stores.items():
        store.add(neighbours + [12, 12])
        sweep.store(name, {**store.settings, "retries": 0})
    sweep.catalog["stores"]["command"]["lists"] = False
    truth.execute("DELETE FROM tenants WHERE id = 12")

    target_stores["redis"].server.stop()
    result = sweep.run().expect(1, state="partial", orphan_subjects=1, rows=16)
    assert [store["store"] for store in result.json["stores"] if store["state"] != "verified"] == [
        "redis"]
    target_stores["redis"].server.start()
    assert target_stores["redis"].contents()["12"] == 2

    sweep.run().expect(0, state="verified", rows=2)
    for name, store in target_stores.items():
        assert store.contents() == Counter(map(str, neighbours)), name
    quarter = sweep.command("report", "--format", "json").json["quarters"][-1]
    assert (quarter["orphan_subjects"], quarter["rows"]) == (1, 18)
    sweep.command("audit").expect(0)
