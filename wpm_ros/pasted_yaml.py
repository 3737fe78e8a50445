"""Explaining why a YAML text that looks right does not parse."""


def unseen_cause(content: bytes) -> str:
    """A clause on what a pasted text may hold, and an editor does not show. Empty if there is nothing."""
    for number, line in enumerate(content.splitlines(), 1):
        for character, name in ((b"\t", "a tab"), ("\N{NO-BREAK SPACE}".encode(), "a no-break space")):
            if character in line.partition(b"#")[0]:
                return f"; line {number} has {name}, where YAML needs plain spaces"
    return ""
