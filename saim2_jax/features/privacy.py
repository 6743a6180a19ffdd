"""Counts terms for a vocabulary, so that a saved model gives away nothing private."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from saim2_jax.errors import InputError

FEWEST_TEXTS = 5  # A term that stands in fewer may be somebody's name, or their illness.

_PUBLIC_WEIGHT = 3  # A seed example is public, so it counts as this many texts.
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
_MAY_HOLD_CONTACT = re.compile(r"[0-9@]|://|www\.", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?。\n])")
_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())


def texts_with_terms(
    domains: Sequence[Sequence[str]],
    cut: Callable[[str], Iterable[str]],
    is_private: bool = True,
    public: Container[str] = (),
) -> list[Counter[str]]:
    """For each domain, how many of its texts hold each term.

    Args:
        domains: Each domain's texts.
        cut: Gives a text's terms.
        is_private: Whether to leave out numbers and addresses, and count a sentence only where it
            first stands. A review that was posted again or quoted, or a signature, then counts
            once.
        public: Texts that give nobody away, such as the seed examples.
    """
    seen = set[bytes]()

    def is_first(sentence: str) -> bool:
        letters = sentence.encode(errors="replace").translate(None, _NO_LETTERS)
        is_new = not letters or letters not in seen
        seen.add(letters)
        return is_new

    def distinct_terms(text: str) -> list[str]:
        return list(dict.fromkeys(cut(text)))

    def counted_terms(text: str) -> list[str]:
        if not is_private:
            return distinct_terms(text)
        if text in public:
            return distinct_terms(text) * _PUBLIC_WEIGHT
        text = _CONTACT.sub(" ", text.lower()) if _MAY_HOLD_CONTACT.search(text) else text.lower()
        new_sentences = filter(is_first, _SENTENCE_END.split(text))
        return distinct_terms("".join(new_sentences))

    return [Counter(itertools.chain.from_iterable(map(counted_terms, texts))) for texts in domains]


def without_contacts(text: str) -> str:
    """The text with […] in place of each long number, address or link.

    Args:
        text: A text that is to be quoted.
    """
    return re.sub(_CONTACT.pattern, "[…]", text, flags=re.VERBOSE | re.IGNORECASE)


def common_terms(counts: Counter[str], fewest: int, is_private: bool) -> list[str]:
    """The terms that are common enough for a vocabulary.

    Args:
        counts: How many texts hold each term.
        fewest: The fewest texts that a term needs. If no term has that many, all are kept.
        is_private: Whether to require `FEWEST_TEXTS` instead, and refuse the texts if no term has
            them.
    """
    if not counts:
        raise InputError("The texts hold no words. Check that the right column is the text.")
    common = [term for term, n in counts.items() if n >= (FEWEST_TEXTS if is_private else fewest)]
    if is_private and not common:
        raise InputError(
            f"No word stands in {FEWEST_TEXTS} different texts, and a model keeps no rarer one."
            " Give more texts, or use a pretrained encoder."
        )
    return common or list(counts)
