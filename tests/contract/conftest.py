"""Stores of every store type, and a truth to sweep them against."""
import pytest

from support import target_stores
from support.meilisearch import Meilisearch
from support.redis import Redis
from support.s3 import SeaweedFS
from support.trino import Trino

EXTRA_TYPES = {"s3", "meilisearch", "trino"}


def store_types(*names):
    return [pytest.param(name, marks=[pytest.mark.extra] * (name in EXTRA_TYPES)) for name in names]


@pytest.fixture
def new_holder(shared, tmp_path):
    """new_holder("files" | "s3" | "redis") is an empty folder, bucket or database."""
    makers = {"files": lambda: target_stores.Folder(tmp_path / "files"),
              "s3": lambda: shared(SeaweedFS).new_bucket(),
              "redis": lambda: target_stores.RedisDatabase(shared(Redis))}
    return lambda store_type: makers[store_type]()


@pytest.fixture
def new_store(shared, new_database, new_holder, tmp_path):
    def create(store_type, key_type="uuid"):
        match store_type:
            case "sqlite" | "postgres" | "d1":
                return target_stores.TableStore(new_database(store_type), key_type)
            case "trino":
                return target_stores.TableStore(shared(Trino).new_database(), key_type)
            case "files" | "s3" | "redis":
                return target_stores.NamedStore(new_holder(store_type),
                                                ":" if store_type == "redis" else "/")
            case "meilisearch":
                return target_stores.SearchStore(shared(Meilisearch))
            case "command":
                return target_stores.ServiceStore(tmp_path / "service.json")
    return create


@pytest.fixture(params=store_types("sqlite", "postgres", "d1", "files", "s3", "redis", "command",
                                   "meilisearch", "trino"))
def store_type(request):
    return request.param


@pytest.fixture(params=store_types("files", "s3", "redis"))
def holder(request, new_holder):
    """Runs the test once on each system whose targets are patterns."""
    return new_holder(request.param)


@pytest.fixture
def alive(sweep):
    """alive(keys, key_type) gives the catalog its one kind of subject, and returns the truth."""
    def declare(keys, key_type="uuid", **settings):
        column = "integer" if key_type == "integer" else "text"
        truth = sweep.sqlite("truth").create("profiles", f"id {column} PRIMARY KEY", keys)
        sweep.subject(truth.truth(), key=key_type, **settings)
        return truth
    return declare


@pytest.fixture
def arrange(sweep, alive, new_store, store_type):
    """arrange(living, rows) is a store named "store" that holds a row for each of `rows`."""
    def create(living, rows, key_type="uuid", **settings):
        store = new_store(store_type, key_type)
        store.add(rows)
        alive(living, key_type, **settings)
        sweep.store("store", store.settings)
        return store
    return create
