"""What is private in a text, and must be neither in a model's vocabulary nor in a quotation."""

import html
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

import regex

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
_DIGIT_WORD = "zero|oh|one|two|three|four|five|six|seven|eight|nine|double|triple"
_WAYS = f"{_STREETS}|way|close|crescent|gardens|grove|square|row|mews|parade|highway|circle|trail"
_SIGN_OF_CONTACT = regex.compile(
    rf"""@|://|[^\W_]_[^\W_]|(?i:\bwww\b)  # a mailbox, a handle or a link
    |[\pL\d]\.[a-z]{{2,}}+(?<!\.(?:and|but|the|so|not|it|this|they|very))(?!['’])  # a domain
    |(?i:\.(com|org|net|edu|gov|info)\b|[(\[{{<]\ ?(at|dot|\.)\ ?[)\]}}>]  # also in disguise
        |\b(dot|punkt|point|punto)\ (com|org|net|co|edu|de|fr|es|uk)\b|\ \.\ ?(com|org|net)\b
        |\b(gmail|hotmail|yahoo|gmx|protonmail)\b|\bat\ [\w-]++\ dot\b)
    |\d([^\pL\d]{{0,3}}\d){{6}}|\d{{3}}\p{{Pd}}\p{{Lu}}{{3}}  # a number to call, even 800-FLOWERS
    |(?i:\b(({_DIGIT_WORD})\W{{1,3}}){{3}}({_DIGIT_WORD})\b)
    |\b\p{{Lu}}[\pL'’]++\ (?=\p{{Lu}})(?i:{_WAYS})\b(?<!Way|Close)  # a street with no number
    |(?i:\b(?>\d\w*+,?)(\ [\w'’.]++){{1,3}}\ ({_WAYS})\b|\bp\.?\ ?o\.?\ box\b
        |\b(rue|calle|avenida|rua|piazza|jalan|улица)\ \pL|\pL(straße|strasse|straat|gatan)\b
        |\b(live|living|reside)\ (at|on)\b
        |\bmy\ (\pL++\ )?(address|number|handle|username)(:|\ is\b)
        |\b(call|ring|text|phone|reach|contact|find|dm)\ me\ (at|on)\b)
    |丁目|番地|[路街巷弄].{{1,6}}[号號]""",
    regex.VERBOSE,
)
_AMOUNT = regex.compile(
    r"""(?<![\d.,])(\p{Sc}\ ?\d{1,4}([.,]\d\d)?(?!\d)|\b([0-9]|10)(/|\ out\ of\ )(5|10)\b
    |\d{1,3}([.,-]\d\d?)?\+?[ -]?(%|\p{Sc}|((sec(ond)?|min(ute)?|hour|hr|day|night|week|month|year
        |time|star|dollar|euro|pound|lb|size|wash|use)(e?s)?|[mk]g|[cm]m|[gm]b|ml|oz|inch(es)?)\b))""",
    regex.VERBOSE | regex.IGNORECASE,
)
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


def may_hold_contact(text: str) -> bool:
    """Whether a text shows any sign of an address, a number to call, a handle or a link.

    It errs towards yes, since it only decides what is not quoted.

    Args:
        text: A text, or a part of one.
    """
    text = unicodedata.normalize("NFKC", html.unescape(text))
    return bool(_CONTACT.search(text.lower()) or _SIGN_OF_CONTACT.search(text))


def has_unexplained_number(text: str) -> bool:
    """Whether it has a number that is no plain amount, such as "3 days" or "$20".

    No list of words knows every way to write an address, but nearly all have a number.

    Args:
        text: A text, or a part of one.
    """
    return regex.search(r"\pN", _AMOUNT.sub(" ", text)) is not None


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
