"""A program for the `command` store, whose outside service is the JSON file that it is given.

The file holds `rows`, a count for each key. With `slow`, erasures are accepted but only queued.
With `down`, every call fails. `replies` overrides the output of an operation.
"""
import json
import sys


def answer(request, service):
    rows = service["rows"]
    keys = request.get("keys")
    match request["operation"]:
        case "check":
            return {"ok": request["target"] == "contacts"}
        case "list":
            start = int(request["cursor"] or 0)
            end = start + request["limit"]
            return {"keys": sorted(rows)[start:end], "next": str(end) if end < len(rows) else None}
        case "count":
            return {"counts": {key: rows.get(key, 0) for key in keys}}
        case "export":
            return {"rows": {key: [{"contact": key}] * rows.get(key, 0) for key in keys}}
        case "erase":
            service["queued"] = keys
            if not service.get("slow"):
                service["rows"] = {key: count for key, count in rows.items() if key not in keys}
            with open(sys.argv[1], "w") as file:
                json.dump(service, file)
            return {"accepted": True}


def main():
    request = json.load(sys.stdin)
    with open(sys.argv[1]) as file:
        service = json.load(file)
    if service.get("down"):
        print("unavailable:", request, file=sys.stderr)
        sys.exit(75)
    print(service.get("replies", {}).get(request["operation"])
          or json.dumps(answer(request, service)))


if __name__ == "__main__":
    main()
