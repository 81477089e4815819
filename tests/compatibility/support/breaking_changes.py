"""Compares what a release gave with what the code gives now."""


def breaking_changes(before, now, place=""):
    """A sentence for each removal or change. New keys pass, and a list under `required` may only shrink."""
    if isinstance(before, dict) and isinstance(now, dict):
        found = []
        for key, value in before.items():
            inner = f"{place}/{key}"
            if key not in now:
                found.append(f"{inner} is gone.")
            elif key == "required" and isinstance(value, list):
                found += [f"{place} now requires {name}." for name in now[key] if name not in value]
            else:
                found += breaking_changes(value, now[key], inner)
        return found
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        pairs = enumerate(zip(before, now, strict=True))
        return [change for index, pair in pairs for change in breaking_changes(*pair, f"{place}/{index}")]
    same = before == now and isinstance(before, bool) == isinstance(now, bool)
    return [] if same else [f"{place} was {before!r}, and is now {now!r}."]


def assert_compatible(before, now):
    changes = breaking_changes(before, now)
    assert not changes, "\n".join(changes)
