"""The featurizers, and which of them serves a request."""

from saim2_jax.errors import InputError
from saim2_jax.features.arrays import Arrays
from saim2_jax.features.bridge import Bridged
from saim2_jax.features.contract import FeatureRequest, Featurizer, View
from saim2_jax.features.counts import Counts
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.joined import Joined
from saim2_jax.features.msda import Msda
from saim2_jax.features.svmlight import Svmlight
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.features.token_ids import TokenIds
from saim2_jax.io.documents import COUNTS, TEXTS, Documents, form_of, size_of
from saim2_jax.progress import Progress, silent

# The first that serves is taken. Embeddings come last, since any name may be a model's.
_SINGLE = TokenIds, Tfidf, Counts, Msda, Svmlight, Arrays, Bridged, CentredEmbeddings
FEATURIZERS: dict[str, type[Featurizer]] = {cls.name: cls for cls in (*_SINGLE, Joined)}


def fit_views(
    request: FeatureRequest,
    source: Documents,
    target: Documents,
    progress: Progress = silent,
    holder: str = "the source",
) -> tuple[Featurizer, dict[str, View]]:
    """Fits features on both domains.

    Args:
        request: Which features.
        source: Its documents, of which there may be none.
        target: Its documents.
        progress: Is told how the work goes.
        holder: Names the documents in a message.

    Returns:
        The featurizer, and its views by name: the whole first, and then any parts.
    """
    form = form_of(source if size_of(source) else target)
    way_out = " --dataset=sorted_data_acl has Amazon reviews as text." if form == COUNTS else ""
    _check(request, form, holder, way_out)
    if form in (TEXTS, COUNTS) and len(parts := request.parts()) > 1:
        if len({part.name for part in parts} - {""}) < len(parts):
            raise InputError(
                f"The features {request.name!r} must be different ones, as in tfidf+english."
            )
        if not all(part.counts_terms for part in parts):  # Else a prefix is refused.
            parts = [part._replace(prefix=None) if part.counts_terms else part for part in parts]
        return Joined.of(*(fit_features(part, source, target, progress) for part in parts))
    for kind in _SINGLE:
        if kind.serves(request, form):
            featurizer, view = kind.fit(request, source, target, progress)
            return featurizer, {featurizer.name: view}
    raise InputError(
        f"The features {request.name!r} need texts, and {holder} holds {form}.{way_out}"
    )


def fit_features(
    request: FeatureRequest, source: Documents, target: Documents, progress: Progress = silent
) -> tuple[Featurizer, View]:
    """As `fit_views`, but with the whole view alone.

    Args:
        request: Which features.
        source: Its documents, of which there may be none.
        target: Its documents.
        progress: Is told how the work goes.
    """
    featurizer, views = fit_views(request, source, target, progress)
    return featurizer, views[featurizer.name]


def _check(request: FeatureRequest, form: str, holder: str, way_out: str) -> None:
    if request.token_limits and not (form == TEXTS and request.is_default):
        lacking = f"{holder} holds {form}" if form != TEXTS else f"{request.name!r} has no order"
        raise InputError(
            f"This method reads words in order, and {lacking}. Give it texts, and leave the "
            f"features unset.{way_out}"
        )
    if request.prefix is not None and request.counts_terms:
        raise InputError(
            f"A prefix is for a pretrained encoder, and the features are {request.name}."
        )
    if request.idf_power is not None and not (form == COUNTS and 0 <= request.idf_power <= 4):
        raise InputError("--idf_power takes a number from 0 to 4, and serves only word counts.")
