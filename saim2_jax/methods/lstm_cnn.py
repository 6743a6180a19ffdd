"""PBLM's network, trained on the source alone: what its pivot prediction has to beat."""

from collections.abc import Sequence

import jax
import optax
from flax import nnx

from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.core.optimizers import annealed_adam
from saim2_jax.core.sequences import LstmCnnEncoder, convolve_and_pool, lstm_states, token_ids
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import (
    BELOW_ONE,
    NOT_NEGATIVE,
    POSITIVE,
    SearchSpace,
    setting,
    static,
)

# The settings that shape the network, beside the token limits.
SIZES = ("hidden_units", "filter_width", "lstm_units", "word_units")


class Annealed(Stage, kw_only=True):
    """A stage whose rate falls linearly to 0, since there is no early stopping."""

    def descent(self) -> optax.GradientTransformation:
        return annealed_adam(self.learning_rate, self.steps)


class EndToEnd(Annealed, kw_only=True):
    """Trains the LSTM, the CNN and the classifier together on the source, with word dropout."""

    name = "classify"
    builds_on = LstmCnnEncoder  # It drops words on the way.
    word_dropout: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        batch_key, dropout_key = jax.random.split(key)
        batch = data.draw(batch_key, self.batch_size)
        ids = token_ids(batch.rows)
        dropped = jax.random.bernoulli(dropout_key, self.word_dropout, ids.shape)
        states = lstm_states(params["lstm"], ids, dropped)
        embeddings = convolve_and_pool(params["encoder"], states, ids)
        return {"source_loss": classification_loss(params, embeddings, batch.labels)}


class LstmCnn(Method, kw_only=True):
    """An LSTM reads the words in order and a CNN classifies its states. Ignores the target."""

    name = "lstm_cnn"
    undecayed = ("classifier", "lstm")
    hidden_units: int = setting(64, "The CNN's filters. Published: 250.", POSITIVE)
    filter_width: int = setting(3, "How many states a filter reads.", POSITIVE)
    lstm_units: int = setting(32, "Width of the LSTM. Published: 256.", POSITIVE)
    word_units: int = setting(32, "Width of a word's vector. Published: 256.", POSITIVE)
    vocabulary: int = setting(5000, "The most words to know. Published: 10000.", POSITIVE)
    max_length: int = setting(256, "Words kept of a text's end. Published: 500.", POSITIVE)
    word_dropout: float = setting(0.3, "Share of words hidden as the LSTM learns.", BELOW_ONE)
    batch_size: int = setting(16, "Texts in a step of the classifier.", POSITIVE)
    steps: int = setting(400, "Steps of the classifier.", POSITIVE)
    learning_rate: float = setting(1e-2, "Adam's first rate in those steps.", POSITIVE)
    # A new LSTM's states are faint, so a penalty can empty the filters before they learn anything.
    weight_decay: float = setting(0.0, "The filters' L2 penalty.", NOT_NEGATIVE)

    def token_limits(self) -> TokenLimits:
        return TokenLimits(self.vocabulary, self.max_length)

    def encoder(self, features: int, rngs: nnx.Rngs) -> LstmCnnEncoder:
        sizes = self.word_units, self.lstm_units, self.filter_width, self.hidden_units
        return LstmCnnEncoder(self.vocabulary, *sizes)

    def search_space(self) -> SearchSpace:
        return {
            "steps": [400, 200, 800],
            "learning_rate": [0.01, 3e-3, 0.03],
            "weight_decay": [1e-3, 0.0, 0.01],
            "word_dropout": [0.3, 0.0, 0.5, 0.7],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(EndToEnd)]
