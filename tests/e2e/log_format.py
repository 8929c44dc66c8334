"""The table of events in docs/log-format.md, to hold real logs against."""
import re

from lab.bench import CHECKOUT

COMMON = {"seq", "time", "type", "level", "action", "hash", "finding", "omitted"}


def documented():
    """Maps each pair of a type and an action to its fields."""
    text = (CHECKOUT / "docs/log-format.md").read_text()
    table = text.partition("| Type | Action | Fields |\n|---|---|---|\n")[2].partition("\n\n")[0]
    fields, kind = {}, None
    for row in table.splitlines():
        kinds, actions, names = [re.findall(r"`(.+?)`", cell) for cell in row.split("|")[1:4]]
        kind = kinds[0] if kinds else kind
        fields.update({(kind, action): set(names) for action in actions})
    return fields


def assert_documented(events):
    fields = documented()
    assert events
    for event in events:
        assert set(event) - COMMON <= fields[event["type"], event["action"]], event
