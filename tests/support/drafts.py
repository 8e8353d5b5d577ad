"""Reading and answering a drafted catalog."""


def entries(catalog):
    """Everything that can carry a question, by its subject's name or as "table.column"."""
    yield from catalog["subjects"].items()
    for store in catalog["stores"].values():
        for target in store.get("targets", ()):
            yield f"{target['table']}.{target['column']}", target


def questions(catalog):
    return {name: entry["review"] for name, entry in entries(catalog) if "review" in entry}


def accepted(catalog):
    """The catalog, with each likely answer taken."""
    for _, entry in entries(catalog):
        entry.pop("review", None)
    return catalog


def proposed(result, part="targets", store="app"):
    """The entries by "table.column", without their notes. A question shows as True."""
    found = result.expect(0).json["stores"][store].get(part, [])
    return {f"{entry['table']}.{entry['column']}":
            {name: name == "review" or value for name, value in entry.items()
             if name not in ("table", "column", "note")} for entry in found}


def via(table, column="id", **settings):
    return {"via": {"table": table, "column": column}, "dangling": "warn", **settings}
