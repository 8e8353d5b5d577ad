"""Time and memory of a sweep over many objects, each with a uuid of its own.

    cd tests && python3 -m bench.objects files redis s3 meilisearch
"""
import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from support.keys import uuids
from support.meilisearch import Meilisearch
from support.redis import Redis
from support.s3 import SeaweedFS
from support.sweep import Sweep
from support.target_stores import Folder, RedisDatabase, pattern_store

from .measure import figure

CHUNK = 100_000


def chunks(items):
    return (items[start:start + CHUNK] for start in range(0, len(items), CHUNK))


def protobuf_field(number, content):
    """For content of less than 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def import_objects(bucket, folder, names):
    """As a dump of SeaweedFS's metadata, which it takes far faster than as many uploads."""
    server = bucket.server
    directory = protobuf_field(1, f"/buckets/{bucket.name}/{folder}".encode())
    attributes = protobuf_field(4, b"\x10\x01\x18\xb0\x03")  # changed at second 1, mode 0660
    with (server.folder / "objects.meta").open("wb") as dump:
        for name in names:
            entry = directory + protobuf_field(2, protobuf_field(1, name.encode()) + attributes)
            dump.write(len(entry).to_bytes(4, "big") + entry)
    server.shell("fs.meta.load -v=false objects.meta")
    # The command ends without waiting for its last entries.
    bucket.add(f"{folder}/{name}" for name in names[-100:])


def fill(store_type, keys, folder, servers):
    """The catalog entry of a store with one object for each key."""
    if store_type == "meilisearch":
        index = servers.enter_context(Meilisearch()).new_index(filterable=["owner"])
        index.server.call("PUT", f"{index.path}/settings/searchable-attributes", ["title"])
        for chunk in chunks(list(enumerate(keys))):
            index.add({"id": number, "owner": key} for number, key in chunk)
        return index.store("owner")
    holder = {"files": lambda: Folder(folder / "files"),
              "redis": lambda: RedisDatabase(servers.enter_context(Redis())),
              "s3": lambda: servers.enter_context(SeaweedFS()).new_bucket()}[store_type]()
    if store_type == "s3":
        import_objects(holder, "avatars", [f"{key}.png" for key in sorted(keys)])
    for chunk in chunks(keys if store_type != "s3" else []):
        holder.add([f"avatars/{key}.png" for key in chunk])
    return pattern_store(holder, "avatars/{key}.png")


def measure(store_type, objects, orphans):
    keys = uuids(objects, "objects")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sweep = stack.enter_context(closing(Sweep(folder)))
        truth = sweep.sqlite("truth").create("profiles", "id text PRIMARY KEY",
                                             sorted(keys[orphans:]))
        sweep.subject(truth.truth()).store("objects", fill(store_type, keys, folder, stack))
        started = time.monotonic()
        running = sweep.start("run", "--json", wrapper=["time", "-f", "%M", "-o", "peak"])
        running.wait(3600).expect(0, state="verified", rows=orphans)
        [target] = running.wait().json["targets"]
        assert target["keys"] == objects, target
        seconds = time.monotonic() - started
        megabytes = int((folder / "peak").read_text()) * 1024 / 1e6
    figure(f"{store_type}: {objects:,} objects, {orphans:,} erased", seconds, "s")
    figure("  peak memory", megabytes, "MB", most=64)


def s3():
    """A million objects in S3"""
    measure("s3", 1_000_000, 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="+", choices=["files", "redis", "s3", "meilisearch"])
    parser.add_argument("--objects", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for store_type in arguments.types:
        measure(store_type, arguments.objects, min(1000, arguments.objects // 20))


if __name__ == "__main__":
    main()
