"""Spells out in plain words what neither an encoder nor tf-idf can read, such as emoji and scores.

A saved model's features only mean something under these rules: a change to what they produce needs
a new `io.tokens.VERSION`.
"""

import html
import re
import unicodedata
from collections.abc import Sequence

import regex

from saim2_jax.io.tokens import HTML_TAG, INVISIBLE

_GRADES = "terrible", "bad", "okay", "good", "excellent"  # One for each fifth of a scale.
# Emoji are spelt by their Unicode names, but these are used for something else than they show.
_MEANINGS = {
    "excellent": "🔥💯🐐🏆🔝🚀🌟✨",
    "good": "👍👌✅✔👏🙌💪🙏🤙🤘🫶",
    "happy": "😂🤣😆😋😎🤗😉😌🥳🤩",
    "love it": "😍🥰😘❤♥",
    "bad": "👎❌⛔🚫😒🙄😑😬🤦😤😓😕",
    "terrible": "💩🗑🤡🖕🤮🤢🤬",
    "sad": "💔😢😭😔",
}
_MEANING_OF = {sign: meaning for meaning, signs in _MEANINGS.items() for sign in signs}
_VARIANTS = regex.compile(r"[\p{Emoji_Modifier}\p{Variation_Selector}]")  # Such as skin tones.
_PICTURE = regex.compile(r"\p{Extended_Pictographic}|\p{Regional_Indicator}")
_REPEATED_PICTURE = regex.compile(r"(\p{Extended_Pictographic})(?:\s*\1)+")
_BEYOND_ASCII = re.compile(r"(?:[#*0-9]?[^\x00-\x7f])+")  # A keycap begins with its key.
_STARS = regex.compile(r"([★⭐]{1,5})(☆{0,4})(?![★⭐☆])")
_EMOTICON = re.compile(r"(?::'?-?\(+)(?!\w)|(?P<smile>[:;]-?\)+|(?<!\w):-?D(?!\w)|<3(?!\w))")
_STRETCHED = re.compile(r"([a-z])\1{2,}", re.IGNORECASE)
_STAR_WORDS = r"stars?|sterne?|sterren|étoiles?|estrell?as?|stell[ae]|звезд\w*|星"
# A score counts at the end of a clause of a few words. So "1/5 of a bottle" and "a 5 star hotel"
# are none, and nor are sizes and dates.
_SCORE = regex.compile(
    r"(?<=(?:^|[.,;:!?(-]\s)\s*(?:\S+ ){0,3})"
    r"(?<!\b(?:sizes?|usually|normally|wear|on|since|by|from|until|till) (?:an? )?)"
    r"(?P<score>-?\d{1,3}(?:[.,]\d)?|zero|one|two|three|four|five) ?"
    rf"(?:(?:/|out of) ?(?P<most>5|10|100)(?: (?:{_STAR_WORDS}))?|-?(?:{_STAR_WORDS}))"
    r"(?=\s*(?:$|[.,;:!()](?!\d)|- |would\b))",
    regex.IGNORECASE,
)
_SIGN_OF_SCORE = re.compile(rf"/|out of|{_STAR_WORDS}")  # Far quicker to look for.
_SHORT = 200  # Characters. In a longer text, other words say what a score or "sooo baaad" does.
_NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_TOP_MARK = re.compile(r"(?<!\w)A\++(?!\w)")


def normalised(text: str) -> str:
    """The text as plain words. One that is plain already stays as it is.

    Args:
        text: As someone typed it, or as a web page held it.
    """
    if "&" in text or "<" in text:
        text = HTML_TAG.sub(" ", html.unescape(text))
    if not text.isascii():
        text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text))
        if _PICTURE.search(text) or "★" in text:
            text = _without_pictures(text)
    if ":" in text or ";" in text or "<3" in text:
        text = _EMOTICON.sub(lambda found: " (happy) " if found["smile"] else " (sad) ", text)
    if "A+" in text:
        text = _TOP_MARK.sub(_GRADES[-1], text)
    if len(text) <= _SHORT:
        text = _STRETCHED.sub(r"\1\1", text)
        if _SIGN_OF_SCORE.search(text.lower()):
            text = _SCORE.sub(_spelt_score, text)
    return text.strip()


def as_read(texts: Sequence[str], normalises: bool) -> Sequence[str]:
    """The texts as a featurizer reads them.

    Args:
        texts: As they were written.
        normalises: Whether that featurizer does.
    """
    return [normalised(text) for text in texts] if normalises else texts


def _without_pictures(text: str) -> str:
    import emoji  # It loads its table, which most files do not need.

    text = _STARS.sub(lambda found: f" {_GRADES[len(found[1]) - 1]}. ", _VARIANTS.sub("", text))
    text = _REPEATED_PICTURE.sub(r"\1", text)
    # The library is slow for each character, so it gets only the stretches that may hold an emoji.
    return _BEYOND_ASCII.sub(lambda found: emoji.replace_emoji(found[0], _spelt_emoji), text)


def _spelt_emoji(sign: str, entry: dict[str, str]) -> str:
    if sign in "©®":
        return sign
    name = entry.get("en", "").strip(":").replace("_", " ")
    return f" ({_MEANING_OF.get(sign[0], name)}) "


def _spelt_score(found: regex.Match) -> str:
    written = found["score"].lower()
    score = _NUMBERS[written] if written in _NUMBERS else float(written.replace(",", "."))
    most = int(found["most"] or 5)
    if score > 1.2 * most:  # People do give 11/10, but 24/5 is no score.
        return found[0]
    fifth = min(max(round(5 * score / most + 0.01), 1), 5)
    return _GRADES[fifth - 1]
