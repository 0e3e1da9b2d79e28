"""A strict reader of delta messages, written from docs/messages.md."""

import hashlib


def fold(messages):
    """Yield each complete delta of one chain, joined, with the answer after it."""
    answer, parts, last_seq = None, [], None
    for message in messages:
        assert message["part"] == len(parts)
        if parts:
            assert (message["seq"], message["reset"]) == (parts[0]["seq"], False)
        parts.append(message)
        if message["more"]:
            continue
        lists = ("added", "changed", "removed")
        delta = parts[0] | {name: [e for part in parts for e in part[name]] for name in lists}
        if delta["reset"]:
            assert not delta["changed"]
            assert not any("reason" in entry for entry in delta["added"])
            answer = {}
        else:
            assert answer is not None, "a chain must start with a reset"
            assert delta["seq"] == last_seq + 1
        answer, parts, last_seq = _apply(answer, delta), [], delta["seq"]
        yield delta, answer


def _apply(old, delta):
    answer = dict(old)
    for entry in delta["removed"]:
        del answer[frozenset(entry["items"])]
    for entry in delta["changed"]:
        assert old[frozenset(entry["items"])] != entry["count"]
    for entry in delta["added"]:
        assert frozenset(entry["items"]) not in old
    for entry in delta["added"] + delta["changed"]:
        assert entry["items"] == sorted(entry["items"])
        answer[frozenset(entry["items"])] = entry["count"]
    return answer


def digest(answer):
    lines = sorted("\t".join([*sorted(items), f"{count}\n"]) for items, count in answer.items())
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:16]
