"""The languages of texts, those that some features can read, and the encoder that suits them.

The detector takes a third of all short English texts for something else. So a text counts as being
in another language than expected only if that is far likelier.
"""

import collections
import re
from collections.abc import Collection, Sequence

import numpy as np

from saim2_jax.features.normalising import normalised

ENGLISH, NO_LANGUAGE = "en", "zxx"  # ISO 639 codes, as all languages here are.
MIXED = "mixed-languages"  # The features of `bridge.py`.
_TEXTS, _CHARACTERS = 300, 160  # So many texts of a file are read, and so much of each.
_LEAST_EVIDENCE = 15.0  # A log-likelihood ratio. About one English text in a thousand passes it.
_LEAST_DOUBT = 5.0  # Enough where a mistake costs little. One short English text in 25 passes it.
_FEW_WORDS = 3
# Two of these settle it, which is far quicker than the detector.
_ENGLISH_WORDS = frozenset(
    re.findall(r"\w+", "the and this that with very not you have but it my they are")
)
ENGLISH_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above across after again against all almost along already also although always
        am among an and another any anyone anything anyway are around as at away back be became
        because become been before behind being below beside between both but by can cannot could
        did do does doing done down due during each either else enough etc even ever every everyone
        everything except few first five for four from further get give go had has have he her here
        hers herself him himself his how however i if in instead into is it its itself just keep
        last least less many may me might more most much must my myself neither never next no
        nobody none nor not nothing now of off often on once one only onto or other others
        otherwise our ours out over own per perhaps please put rather re same second see seem
        seemed seems several she should since so some someone something sometimes still such take
        than that the their them themselves then there these they this those though three through
        throughout thus to together too toward two under until up upon us very via was we well were
        what whatever when where whether which while who whole whom whose why will with within
        without would yet you your yours yourself""",
    )
)
_LEAST_FOREIGN = 0.05  # Of a file's texts, to be worth a second encoder.
_LEAST_ENGLISH = 0.2  # Of a file with other languages too, to be worth the English encoder.
_LEAST_LEARNT = 0.1  # Of the labelled texts, for them to teach a language.
# Those that the multilingual encoder's makers list, and the detector's other names for them.
MULTILINGUAL = frozenset(
    re.findall(
        r"\w+",
        "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn "
        "mr ms my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh; ary arz bs nn no wuu yue",
    )
)
_READS = {
    "tfidf": frozenset[str](),
    "msda": frozenset[str](),
    "english": frozenset([ENGLISH]),
    "english-large": frozenset([ENGLISH]),
    "english-largest": frozenset([ENGLISH]),
    "multilingual": MULTILINGUAL,
    MIXED: MULTILINGUAL,
}


def foreign_language(
    text: str, expected: Collection[str], evidence: float = _LEAST_EVIDENCE
) -> str | None:
    """The text's language, if that is plainly none of those expected.

    Args:
        text: Only its beginning is read.
        expected: One language or more.
        evidence: By how much its log-likelihood must exceed that of each expected one.
    """
    text = text[:_CHARACTERS]
    if ENGLISH in expected and len(_ENGLISH_WORDS.intersection(text.lower().split())) >= 2:
        return None
    import py3langid  # It loads its model on first use.

    text = normalised(text)
    language, score = py3langid.classify(text)
    if language in expected or not any(map(str.isalpha, text)):
        return None
    best = max((of for name, of in py3langid.rank(text) if name in expected), default=-np.inf)
    if text.isascii() and len(text.split()) <= _FEW_WORDS and language not in MULTILINGUAL:
        evidence *= 2  # A name or a misspelling is likelier than a rare language.
    return language if score - best > evidence else None


def is_english(text: str) -> bool:
    """Whether no other language is much likelier.

    Args:
        text: Only its beginning is read.
    """
    return foreign_language(text, [ENGLISH], _LEAST_DOUBT) is None


def foreign_shares(texts: Sequence[str], expected: Collection[str]) -> dict[str, float]:
    """The share of the texts that is in each other language than expected, the commonest first.

    Args:
        texts: A sample of them is read.
        expected: One language or more.
    """
    found = collections.Counter(foreign_language(text, expected) for text in _sample(texts))
    others = ((name, count) for name, count in found.most_common() if name and name != NO_LANGUAGE)
    return {name: count / found.total() for name, count in others}


def main_foreign_language(texts: Sequence[str], expected: Collection[str]) -> str | None:
    """The commonest other language, if most of the texts are in none of those expected.

    Args:
        texts: A sample of them is read.
        expected: One language or more.
    """
    shares = foreign_shares(texts, expected)
    return next(iter(shares)) if sum(shares.values()) > 0.5 else None


def encoder_for(source: Sequence[str], target: Sequence[str]) -> str:
    """The name of the features that read both domains best.

    Args:
        source: Its texts, of which there may be none.
        target: Its texts, of which there may be none.
    """
    if all(sum(foreign_shares(d, [ENGLISH]).values()) < _LEAST_FOREIGN for d in (source, target)):
        return "english"
    english = np.mean([is_english(text) for text in _sample(target or source)])
    return MIXED if english >= _LEAST_ENGLISH else "multilingual"


def readable_languages(features: str, *labelled: Sequence[str]) -> frozenset[str] | None:
    """Those of the features, and those that labels teach. None for an encoder that is no preset.

    Args:
        features: Their name.
        labelled: Sets of texts whose labels are learnt.
    """
    parts = [part.strip().replace("tf-idf", "tfidf") for part in features.lower().split("+")]
    if not set(parts) <= _READS.keys():
        return None
    return taught_languages(*labelled).union(*(_READS[part] for part in parts))


def taught_languages(*labelled: Sequence[str]) -> frozenset[str]:
    """The languages that make up a fair part of any of these sets.

    Args:
        labelled: Sets of texts whose labels are learnt.
    """
    taught = set[str]()
    for texts in filter(len, labelled):
        shares = foreign_shares(texts, [ENGLISH])
        shares[ENGLISH] = float(np.mean([is_english(text) for text in _sample(texts)]))
        common = {name for name, share in shares.items() if share >= _LEAST_LEARNT}
        taught |= common or {max(shares, key=shares.__getitem__)}
    return frozenset(taught)


def language_name(language: str) -> str:
    """In English.

    Args:
        language: Its code.
    """
    import babel  # Only a message needs it.

    return babel.Locale("en").languages.get(language, language)


def how_to_read(language: str) -> str:
    """One sentence of advice, for texts that a model cannot read.

    Args:
        language: Their code.
    """
    if language in MULTILINGUAL:
        return "Use `saim2 fit` on them, with --features=auto or multilingual."
    return "No preset encoder knows that: label a sample, for `saim2 fit --target_labels`."


def _sample(texts: Sequence[str]) -> list[str]:
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:_TEXTS]]
