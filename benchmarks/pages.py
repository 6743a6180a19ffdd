"""Puts measured tables into a page of the docs."""

import re
from collections.abc import Mapping


def fill_in(page: str, sections: Mapping[str, str]) -> str:
    """Replaces whatever stands between each `<!-- name -->` and the next `<!-- end -->`."""

    def filled(found: re.Match) -> str:
        return f"<!-- {found[1]} -->\n{sections[found[1]]}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", filled, page, flags=re.DOTALL)
