"""A privacy officer's quarter, and what the register, the receipts and the page say of it."""
import csv
import io
from datetime import date, timedelta
from html.parser import HTMLParser

from support.people import PEOPLE, by
from support.target_stores import ServiceStore

FIRST = date(2027, 1, 1)
END = "2027-03-31 18:00"
OUTAGE = ["01-20", "01-21"]


class Page(HTMLParser):
    """`tables` has each table's rows under its first heading."""

    def __init__(self, text):
        super().__init__()
        self._tables, self._in_cell, self.text = [], False, ""
        self.feed(text)
        self.tables = {rows[0][0]: rows[1:] for rows in self._tables}

    def handle_starttag(self, tag, attributes):
        self._in_cell = tag in ("td", "th")
        if tag == "table":
            self._tables.append([])
        elif tag == "tr":
            self._tables[-1].append([])
        elif self._in_cell:
            self._tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self._in_cell = False

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self._tables[-1][-1][-1] += data


class Quarter:
    def __init__(self, sweep, people, hook):
        self.sweep, self.people = sweep, people
        self.requests, self.nights = {}, {}
        people.add("messages", "user_id integer, to_id integer", [(1, 2), (30, 40)],
                   by("messages"), by("messages", "to_id"))
        people.add("invoices", "user_id integer", [10, 10],
                   by("invoices", action="retain", reason="tax records"))
        self.shop = sweep.sqlite("shop").create("orders", "user_id integer", PEOPLE)
        self.crm = ServiceStore(sweep.folder / "crm.json")
        self.crm.update(slow=True, rows={"1": 1, "20": 3})
        sweep.store("shop", self.shop.store(by("orders"), owner="shop team"))
        sweep.store("crm", {**self.crm.settings, "lists": False, "confirm_within": "14d"})
        sweep.catalog.update(deadline="30d", notify={"url": hook.url},
                             backups=[{"name": "nightly", "stores": ["app"], "retention": "35d"}])

    def ticket(self, reference, user, *options, deleted=True, status=0):
        if deleted:
            self.people.app.execute(f"DELETE FROM users WHERE id = {user}")
        result = self.people.erase("--reference", reference, *options, user, at=self.noon)
        self.requests[reference] = result.expect(status).json["request"]

    def take_shop(self, away):
        names = ["orders", "away"]
        self.shop.execute("ALTER TABLE {} RENAME TO {}".format(*names[::1 if away else -1]))

    def play(self):
        people = self.people
        days = {
            "01-04": lambda: self.ticket("T-1", 10, "--received", "2027-01-02"),
            "01-05": lambda: people.erase(10, at=self.noon).expect(0, rows=0),
            "01-06": lambda: self.ticket("T-2", 20, "--no-wait"),
            "01-10": lambda: people.hold(40, reason="Case <7>", at=self.noon),
            "01-11": lambda: self.ticket("T-3", 30, status=3),
            "01-15": lambda: self.crm.update(rows={"1": 1}),
            "01-19": lambda: (self.take_shop(True), self.ticket("T-4", 50, status=1)),
            "01-21": lambda: self.take_shop(False),
            "01-29": lambda: people.lift(40, at=self.noon).expect(0),
            "02-10": lambda: self.ticket("T-5", 60, "--after", "7d", "--living", deleted=False),
            "02-12": lambda: people.erase("--cancel", self.requests["T-5"], at=self.noon).expect(0),
            "02-22": lambda: people.erase("--retry", self.requests["T-4"], at=self.noon).expect(0),
            "02-25": lambda: self.ticket("T-6", 70, deleted=False, status=3),
            "03-05": lambda: self.ticket("T-7", 80, "--after", "28d"),
            "03-20": lambda: people.hold(90, "--for", "90d", reason="Audit & co", at=self.noon)}
        for day in (FIRST + timedelta(days=number) for number in range(90)):
            self.noon = f"{day} 12:00"
            self.nights[f"{day:%m-%d}"] = self.sweep.run(at=f"{day} 04:00").json["state"]
            days.get(f"{day:%m-%d}", lambda: None)()
        return self

    def ask(self, *words, status=0):
        return self.sweep.command(*words, at=END).expect(status)


def test_the_register_the_receipts_and_the_page_tell_what_happened(sweep, people, new_proxy):
    hook = new_proxy()
    quarter = Quarter(sweep, people, hook).play()
    ids = quarter.requests

    assert {day: state for day, state in quarter.nights.items() if state != "verified"} == {
        **{f"01-{day:02}": "pending" for day in range(7, 16)}, **dict.fromkeys(OUTAGE, "partial")}
    assert people.app.values("notes", "user_id") == set(PEOPLE) - {10, 20, 30, 50}
    assert people.app.count("messages") == 1 and people.app.count("invoices") == 2

    table = quarter.ask("report", "--requests", "--quarter", "2027Q1", "--format", "csv").stdout
    lines = list(csv.DictReader(io.StringIO(table)))
    assert [(line["reference"], line["state"], line["received_at"][5:10], line["ended_at"][5:10],
             line["timeliness"], int(line["rows"])) for line in lines] == [
        ("T-1", "verified", "01-02", "01-04", "timely", 2),
        ("T-2", "verified", "01-06", "01-16", "timely", 5),
        ("T-3", "verified", "01-11", "01-30", "timely", 3),
        ("T-4", "verified", "01-19", "02-22", "late", 1),
        ("T-5", "cancelled", "02-10", "02-12", "", 0),
        ("T-6", "blocked", "02-25", "", "overdue", 0),
        ("T-7", "accepted", "03-05", "", "near", 0)]
    assert [line["request"] for line in lines] == list(ids.values())

    receipts = {}
    for line in lines:
        shown = quarter.ask("status", "--json", line["request"], status=line["state"] == "blocked")
        receipts[line["reference"]] = shown.expect(shown.status, state=line["state"],
                                                   rows=int(line["rows"]), gaps=[])
    first = receipts["T-1"]
    assert (first.target("invoices")["result"], first.target("invoices")["rows"]) == ("retained", 2)
    assert first.json["restorable_until"].startswith("2027-02-08")
    assert receipts["T-2"].target("contacts")["rows"] == 3
    assert receipts["T-3"].target("notes")["restorable_until"].startswith("2027-03-06")
    # A night took the orders when the shop was back, before anyone retried the request.
    assert receipts["T-4"].target("orders")["result"] == "already_absent"
    erasures = quarter.ask("find", "--json", 50).json["erasures"]
    assert [(item["at"][5:10], item["origin"], item["stores"]) for item in erasures] == [
        ("01-19", "request", ["app"]), ("01-22", "sweep", ["shop"])]

    told = [post.json() for post in hook.requests]
    assert sum(post["failed_requests"] == [ids["T-4"]] for post in told) == 1 + 34
    assert sum(post["overdue_requests"] == [ids["T-4"]] for post in told) == 4
    assert sum(post["overdue_requests"] == [ids["T-6"]] for post in told) == 4
    assert quarter.ask("status", "--json", status=1).json["overdue_requests"] == 1

    html = quarter.ask("report", "--quarter", "2027Q1", "--format", "html").stdout
    (sweep.folder / "report.html").write_text(html)
    page = Page(html)
    assert "Overdue requests: 1." in page.text and "Case" not in page.text
    assert [(row[0], row[1], row[2], row[3], row[5]) for row in page.tables["Open request"]] == [
        (ids["T-6"], "T-6", "blocked", "34d 6h", "overdue"),
        (ids["T-7"], "T-7", "accepted", "26d 6h", "near")]
    [hold] = page.tables["Legal hold"]
    assert hold[2:] == ["2027-03-20", "2027-06-18", "Audit & co"]
    assert page.tables["Quarter"][0][1:6] == ["7", "4", "1", "1", "11"]
    assert quarter.ask("report", "--json").json["quarters"][-1]["failed_days"] == len(OUTAGE)
    html = quarter.ask("report", "--requests", "--format", "html").stdout
    (sweep.folder / "register.html").write_text(html)
    register = Page(html).tables["Request"]
    assert [row[1] for row in register] == list(ids)
    assert register[0][2:] == ["2027-01-02", "verified", "2027-01-04", "2d 12h", "timely", "2"]
    quarter.ask("audit")
