"""The marked sections of a Markdown page."""

import re


def replace_section(page: str, name: str, content: str) -> str:
    """Return `page` with `content` between the markers `<!-- name -->` and `<!-- end -->`."""
    pattern = re.compile(f"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    updated, count = pattern.subn(lambda match: f"{match[1]}{content}\n{match[2]}", page)
    if count != 1:
        raise SystemExit(f"Expected one section named {name!r} in the page, found {count}.")
    return updated
