"""What a saved vocabulary may be drawn from, so that a model can be handed to anyone."""

import re
from collections.abc import Sequence

FEWEST_TEXTS = 5  # A term that stands in fewer may be somebody's name, or their illness.
TOO_FEW_TEXTS = (
    f"No word stands in {FEWEST_TEXTS} different texts, and a model keeps no rarer one. Give more"
    " texts, or use a pretrained encoder."
)

_STREETS = "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|court|ct|place|terrace"
_ROADS = "rue|avenue|boulevard|chemin|calle|avenida|rua|via|viale|piazza|jalan|jl|ul|ул"
_CONTACT = re.compile(
    rf"""(?<![a-z0-9.+_-])[a-z0-9.+_-]*+@[a-z0-9._-]++|(https?://|www\.)[!-~]++
    |(?<![0-9])[0-9]([ ()./-]{{0,3}}[0-9]){{6,}}+  # a telephone's or an account's number
    |(?<![a-z0-9])(?=[a-z0-9]*?[0-9]{{4}})[a-z0-9]++  # a postcode, or an order's number
    |\b[a-z][a-z]?[0-9][a-z0-9]?\ [0-9][a-z](?:[a-z]|[0-9])\b(?<!st|nd|rd|th|gb|mm|pm|am)
    |\b[0-9]{{1,5}}[a-z]?,?(\ [^\W\d_]++){{1,3}}\ ({_STREETS})\b
    |\b[0-9]{{1,5}},?\ ({_ROADS})(\ [\w'’-]++){{1,4}}
    |\b({_ROADS})\.?(\ [^\W\d]++){{1,4}},?\ [0-9]{{1,5}}\b
    |\b(?=\w+?(stra(ss|ß)e|str|weg|platz|gasse|allee|straat|laan|gatan|vej)\.?\ [0-9])\S++\ \w++""",
    re.VERBOSE,
)
_MAY_HOLD_CONTACT = re.compile(r"[0-9@]|://|www\.")
_SENTENCE_END = re.compile(r"(?<=[.!?。\n])")
_NO_LETTER = re.compile(r"[\W\d_]+")


def without_private_parts(*domains: Sequence[str]) -> list[list[str]]:
    """Each domain's texts without numbers and addresses, and each sentence only where it is first.

    So a review that was posted again, or quoted, or a signature, counts as one text.
    """
    seen: set[str] = set()

    def is_first(sentence: str) -> bool:
        letters = _NO_LETTER.sub("", sentence)
        is_new = not letters or letters not in seen
        seen.add(letters)
        return is_new

    def kept(text: str) -> str:
        text = text.lower()
        text = _CONTACT.sub(" ", text) if _MAY_HOLD_CONTACT.search(text) else text
        return "".join(filter(is_first, _SENTENCE_END.split(text)))

    return [list(map(kept, texts)) for texts in domains]
