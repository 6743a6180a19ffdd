"""A cascade: the words answer in the encoder's place, for the texts that they are sure of.

A linear head on the words distils the whole model's probabilities. A text exits early if that head
is sure enough, and if the text's words are the target's. Both limits are set in `fit`, on rows that
the head had not learnt, so what becomes of a text depends on nothing but that text.

Words are blind to negation, and to a turn such as "but". These matter most in a short text, and in
a last sentence, where the verdict stands. So the encoder reads every short text, and any whose last
sentence leans the other way or has such a word. A "not" is usual in a complaint, though, and is no
turn there. Only English ones are known, so only English exits.

If the words of a long text are only fairly sure, the encoder first reads just its two ends. It
reads the whole unless that gives the words' class, and surely. Stopping it at an earlier layer, or
trusting the ends alone, costs about as much accuracy as it saves time. A larger encoder as a last
stage gains too little: see `benchmarks.third_stage`.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np
import scipy.optimize
from scipy.special import log_softmax, softmax

from saim2_jax.features.contract import Featurizer
from saim2_jax.features.joined import Joined, uses_encoder
from saim2_jax.features.languages import is_english
from saim2_jax.features.matrices import Matrix, stacked
from saim2_jax.features.privacy import FEWEST_TEXTS
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.tokens import tokens
from saim2_jax.linear import constants
from saim2_jax.linear.heads import fit_head
from saim2_jax.linear.phrases import LONGEST_PHRASE

_BUDGET = 0.003  # Of macro-F1, with the whole model's answers taken for the truth.
_ODD_TEXTS = 0.05  # So many of the target's own texts count as unfamiliar.
FEWEST_ROWS, _FEWEST_OF_A_CLASS = 300, 10  # With fewer, nothing shows how often the words err.
# The probabilities that the words and the ends must reach. With 0.7 and 0.8, half a point is lost.
_FAIRLY_SURE, SURE_OF_ENDS = 0.8, 0.9
_FIRST_WORDS, _LAST_WORDS = 12, 20  # The ends of a text that has over twice as many words.
_SENTENCE_END = re.compile(r"[.!?\n]+\s+")
_NEGATIONS = "not no never"
_TURN = re.compile(
    r"\b(?:not|no|never|neither|nor|none|nothing|hardly|barely|cannot|far from|but|however|although"
    r"|though|yet|except|unfortunately|sadly|until|if|wish|wanted|supposed"
    r"|(?:do|does|did|is|was|ca|wo|would)nt)\b|n['’]t\b",
    re.IGNORECASE,
)


@dataclasses.dataclass(frozen=True, eq=False)
class Cascade:
    """The first stage, and the limits within which its answer stands."""

    words: Tfidf
    weights: np.ndarray  # [terms, k]
    bias: np.ndarray  # [k]
    is_familiar: np.ndarray  # [terms]: it stands in several of the target's texts
    least_familiarity: float
    least_confidence: float  # infinite if no text exits early
    heeds_negation: bool = True
    least_for_ends: float = np.inf  # the words' confidence from which a text's ends are tried

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """What the words alone say, `[n, k]`.

        Args:
            texts: `n` of them.
        """
        return softmax(self.words.transform(texts) @ self.weights + self.bias, axis=1)

    def early_exits(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The words' probabilities `[n, k]`, and for each text whether they stand.

        They do not among strange words: in another domain, known words may mean something else.

        Args:
            texts: `n` of them.
        """
        probabilities = self.probabilities(texts)
        exits = probabilities.max(axis=1) >= self.least_confidence
        familiarity = self.familiarity(list(itertools.compress(texts, exits)))
        exits[exits] = (familiarity >= self.least_familiarity) & (familiarity > 0)
        if self.heeds_negation:
            classes = probabilities[exits].argmax(axis=1)
            exits[exits] = self.are_plain(list(itertools.compress(texts, exits)), classes)
        return probabilities, exits

    def ends(self, texts: Sequence[str], probabilities: np.ndarray) -> dict[int, str]:
        """The two ends of each text whose ends are worth trying, by its place.

        Args:
            texts: `n` that did not exit early.
            probabilities: `[n, k]`, of their words.
        """
        found = {}
        for place in np.flatnonzero(probabilities.max(axis=1) >= self.least_for_ends).tolist():
            words = texts[place].split()
            is_long = len(words) > 2 * (_FIRST_WORDS + _LAST_WORDS)
            if is_long and self.familiarity([texts[place]])[0] >= self.least_familiarity:
                found[place] = " ".join(words[:_FIRST_WORDS] + words[-_LAST_WORDS:])
        return found

    def are_plain(self, texts: Sequence[str], classes: np.ndarray) -> np.ndarray:
        """Whether each is a long English text that ends on its class, without a turn: `[n]`.

        Args:
            texts: `n` of them.
            classes: `[n]`, those that their words give them.
        """
        ends = [_last_sentence(text) for text in texts]
        is_long = [len(text) > LONGEST_PHRASE and is_english(text) for text in texts]
        turns = np.array([bool(_TURN.search(end)) for end in ends], bool)
        # The class of complaints is the one that the words of negation speak for, if they do.
        [negations] = self.words.transform([_NEGATIONS]) @ self.weights
        turns &= (classes != negations.argmax()) | (not negations.any())
        agrees = self.probabilities(ends).argmax(axis=1) == classes
        return np.array(is_long, bool) & ~turns & agrees

    def familiarity(self, texts: Sequence[str]) -> np.ndarray:
        """About the share of a text's words that the target uses, `[n]`; less for a short text.

        Args:
            texts: `n` of them.
        """
        known = self._familiar_words
        return np.array(
            [sum(word in known for word in each) / (len(each) + 1) for each in map(tokens, texts)]
        )

    @functools.cached_property
    def _familiar_words(self) -> frozenset[str]:
        return frozenset(itertools.compress(self.words.vocabulary, self.is_familiar))


def _last_sentence(text: str) -> str:
    sentences = reversed(_SENTENCE_END.split(text))
    return next((each for each in sentences if any(map(str.isalpha, each))), "")


def words_beside_encoder(featurizer: Featurizer | None) -> Tfidf | None:
    """The tf-idf that could answer for an encoder, if the features are both.

    Args:
        featurizer: A model's.
    """
    parts = featurizer.parts if isinstance(featurizer, Joined) and uses_encoder(featurizer) else ()
    return next((part for part in parts if isinstance(part, Tfidf)), None)


def fit_cascade(
    words: Tfidf, texts: Sequence[str], terms: Matrix, others: Matrix, probabilities: np.ndarray
) -> Cascade:
    """Distils a model into its words, and finds how sure they must be.

    Args:
        words: The model's tf-idf.
        texts: The target's `M` texts.
        terms: Their tf-idf, `[M, terms]`.
        others: That of other texts, `[N, terms]`, for the words of praise and blame that they lack.
        probabilities: The model's, `[M + N, k]`, on the target and then on the others.
    """
    rows, size = stacked(terms, others), len(texts)
    weights = np.ones(len(probabilities))
    head, logits = fit_head(rows, probabilities, weights, constants.TERM_PENALTY)
    logits, wanted = logits[:size], probabilities[:size]
    slope, bias = _calibration(logits, wanted)
    is_familiar = terms.getnnz(axis=0) >= FEWEST_TEXTS
    cascade = Cascade(words, slope * head.weights, slope * head.bias + bias, is_familiar, 0, np.inf)

    familiarity = cascade.familiarity(texts)
    least = float(np.quantile(familiarity, _ODD_TEXTS))
    logits = slope * logits + bias
    may_exit = (familiarity >= least) & cascade.are_plain(texts, logits.argmax(axis=1))
    confidence = _least_confidence(logits, wanted.argmax(axis=1), may_exit)
    return dataclasses.replace(
        cascade,
        least_familiarity=least,
        least_confidence=confidence,
        least_for_ends=_FAIRLY_SURE if confidence < np.inf else np.inf,
    )


def _calibration(logits: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
    """The a and b `[k]` for which softmax(a logits + b) fits the probabilities `[n, k]` best."""

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(unknowns[0] * logits + unknowns[1:], axis=1)
        errors = np.exp(log_probabilities) - wanted
        gradient = np.r_[np.sum(errors * logits), errors.sum(axis=0)]
        # The faint penalty keeps the answer finite if the words never err.
        return unknowns @ unknowns / 200 - np.sum(
            wanted * log_probabilities
        ), gradient + unknowns / 100

    start = np.zeros(1 + logits.shape[1])
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
    return float(found[0]), found[1:]


def _least_confidence(logits: np.ndarray, answers: np.ndarray, may_exit: np.ndarray) -> float:
    """The surest texts exit early until their mistakes use up the budget.

    To answer a for b costs (1 / n_a + 1 / n_b) / 2k of macro-F1, with n the classes' sizes.
    Mistakes are too rare to be only counted, so half the cost is what a fitted curve expects.
    """
    one_hot = np.eye(logits.shape[1])
    sizes, guessed = one_hot[answers].sum(axis=0), logits.argmax(axis=1)
    if np.sort(sizes)[-2] < _FEWEST_OF_A_CLASS:
        return np.inf
    slope, bias = _calibration(logits, one_hot[answers])
    chances = (one_hot[answers] + softmax(slope * logits + bias, axis=1)) / 2
    prices = 1 / sizes.clip(1) / (2 * len(sizes))
    costs = np.sum(chances * (1 - one_hot[guessed]) * (prices + prices[guessed, None]), axis=1)
    confidence = softmax(logits, axis=1).max(axis=1)
    order = np.argsort(-confidence, kind="stable")
    beyond = order[np.cumsum((costs * may_exit)[order]) > _BUDGET]
    return float(np.nextafter(confidence[beyond[0] if len(beyond) else order[-1]], 2))
