"""SAIM², Algorithm 1 of Rostami and Galstyan, "Domain Adaptation for Sentiment Analysis Using
Increased Intraclass Separation"."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from saim2_jax.core.gmm import Mixture, fit_mixture, support_sets
from saim2_jax.core.modules import Module
from saim2_jax.core.networks import Encoder, Params, classification_loss, classify
from saim2_jax.core.pseudo_dataset import PseudoDataset, draw_pseudo_batch, draw_pseudo_dataset
from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.pretraining import PretrainedMethod
from saim2_jax.methods.priors import TARGET_PRIOR, TARGET_PRIOR_HELP, by_class, resolve_prior
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.settings import (
    BELOW_ONE,
    NOT_NEGATIVE,
    POSITIVE,
    Range,
    SearchSpace,
    setting,
    static,
)

TERMS = ("source_loss", "pseudo_loss", "target_swd", "source_swd")
_TERM = Range(f"empty, or one of {', '.join(TERMS)}", lambda name: name in ("", *TERMS))


class Anchor(NamedTuple):
    """The mixture and its confident samples, onto which both domains are pulled."""

    pseudo_dataset: PseudoDataset
    mixture: Mixture
    recognised: jax.Array  # [k], whether any source row of the class is classified correctly


class Adaptation(Stage, kw_only=True):
    """Algorithm 1 after pretraining: minimises Eq. 6 against a fixed pseudo-dataset."""

    name = "adapt"
    tau: float
    swd_weight: float
    target_shares: np.ndarray | None  # [k]; None takes the mixture's own weights, as the paper does
    batch_size: int = static()
    projections: int = static()
    pseudo_samples: int = static()
    without: str | None = static(default=None)  # one of TERMS

    def prepare(self, key: jax.Array, params: Params, data: Data) -> Anchor:
        """Lines 6 to 15 of Algorithm 1: fits the mixture and draws the pseudo-dataset."""
        embeddings = data.embed(params, data.source)
        logits = classify(params, embeddings)
        support = support_sets(data.labels, logits)
        mixture = fit_mixture(embeddings, support)
        pseudo_dataset = draw_pseudo_dataset(
            key, mixture, functools.partial(classify, params), self.tau, self.pseudo_samples
        )
        recognised = jnp.any(support & (logits.argmax(axis=1) == data.labels), axis=1)
        return Anchor(pseudo_dataset, mixture, recognised)

    def terms(self, params: Params, context: Anchor, key: jax.Array, data: Data) -> Terms:
        keys = jax.random.split(key, 3)
        batch = data.draw(keys[0], self.batch_size, self.batch_size)
        terms = self.objective(params, context, keys[1:], batch, data.embed(params, batch.rows))
        if data.target_labels is not None:
            label_key = jax.random.fold_in(key, len(keys))
            terms["target_loss"] = self.target_loss(params, context, label_key, data)
        return terms

    def target_loss(self, params: Params, anchor: Anchor, key: jax.Array, data: Data) -> jax.Array:
        """L(the target's labelled rows), which joins Eq. 6 if there are any.

        Args:
            params: One seed's parameters.
            anchor: From `prepare`.
            key: For drawing those rows.
            data: With `target_labels`.
        """
        assert data.target_labels is not None
        rows, labels, _ = data.target_labels
        drawn = jax.random.randint(key, (self.batch_size // 2 + 1,), 0, len(rows))
        embeddings = data.embed(params, data.features[len(data.labels) + rows[drawn]])
        return classification_loss(params, embeddings, labels[drawn])

    def objective(
        self, params: Params, anchor: Anchor, keys: jax.Array, batch: Batch, embeddings: jax.Array
    ) -> Terms:
        """Eq. 6: L(source) + L(pseudo) + λ D(φ(target), pseudo) + λ D(φ(source), pseudo).

        Args:
            params: One seed's parameters.
            anchor: From `prepare`.
            keys: `[2]`, for the pseudo-samples and for the SWD's directions.
            batch: Rows of both domains.
            embeddings: `[n + m, p]`, φ of those rows.
        """
        pseudo_key, directions_key = keys
        source, target = batch.split(embeddings)
        draw = functools.partial(draw_pseudo_batch, pseudo_key, anchor.pseudo_dataset)
        pseudo, pseudo_labels = draw(anchor.mixture.weights, self.batch_size)
        like_target = pseudo
        if self.target_shares is not None:
            like_target, _ = draw(jnp.asarray(self.target_shares), self.batch_size)
        directions = random_directions(directions_key, self.projections, source.shape[1])
        terms = {
            "source_loss": classification_loss(params, source, batch.labels),
            "pseudo_loss": classification_loss(params, pseudo, pseudo_labels),
            "target_swd": self.swd_weight * sliced_wasserstein(target, like_target, directions),
            "source_swd": self.swd_weight * sliced_wasserstein(source, pseudo, directions),
        }
        return {name: term for name, term in terms.items() if name != self.without}

    def for_padded_data(self) -> Stage:
        """Padding has the label -1, so it is in no support set, and `data.draw` never draws it."""
        return self

    def kept_arrays(self, context: Anchor) -> dict[str, Any]:
        return context.mixture._asdict() | context.pseudo_dataset._asdict()

    def warnings(self, context: Anchor, classes: Sequence[str]) -> list[str]:
        found = []
        confident = context.pseudo_dataset.confident
        for name, recognised, count in zip(classes, context.recognised, confident, strict=True):
            if not recognised:
                found.append(
                    f"No source row of class {name!r} is classified correctly after pretraining, "
                    "so its Gaussian was fitted to all its rows. Try more pretrain_steps."
                )
            if count == 0:
                found.append(
                    f"No sample of class {name!r} is above tau = {self.tau:g}, so its most "
                    "confident samples were used instead. Try a lower tau or more pretrain_steps."
                )
            elif count < self.pseudo_samples:
                found.append(
                    f"Fewer than {self.pseudo_samples} samples of class {name!r} are above tau = "
                    f"{self.tau:g}, so only those were used. Try a lower tau."
                )
        return found


class Saim2(PretrainedMethod, kw_only=True):
    """The paper's method: pulls both domains onto a Gaussian mixture's confident samples."""

    name = "saim2"
    learns_from_target_labels = True
    tau: float = setting(0.99, "τ, the confidence that a pseudo-sample must exceed.", BELOW_ONE)
    swd_weight: float = setting(100.0, "λ, on the mean squared SWD.", NOT_NEGATIVE)
    projections: int = setting(16, "New SWD directions in each step.", POSITIVE)
    pseudo_samples: int = setting(1000, "Size of the pseudo-dataset, per class.", POSITIVE)
    steps: int = setting(800, "Adaptation steps.", POSITIVE)
    learning_rate: float = setting(3e-3, "Adam's rate in adaptation.", POSITIVE)
    weight_decay: float = setting(1e-4, "Encoder's L2 penalty in adaptation.", NOT_NEGATIVE)
    target_prior: str = setting("source", TARGET_PRIOR_HELP, TARGET_PRIOR)
    without: str = setting("", f"A term of Eq. 6 to leave out: {_TERM.description}.", _TERM)
    initial_gain: float = setting(
        1.0, "Multiplies the first layer's initial weights.", POSITIVE, added=True
    )

    def encoder(self, features: int, rngs: nnx.Rngs) -> Module:
        """The paper's encoder. At a gain of 1, rows of unit length leave its units nearly alike."""
        return Encoder(self.hidden_units, self.depth, self.activation, self.initial_gain)

    def revised_parts(self) -> dict[str, int]:
        return {"the estimate of shares": 5} if self.target_prior == "estimate" else {}

    def search_space(self) -> SearchSpace:
        return {
            "swd_weight": [100.0, 10.0, 30.0, 300.0, 1000.0],
            "steps": [800, 400, 1500],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-4, 3e-5, 3e-4, 1e-3],
            "pretrain_steps": [500, 200],
            "pretrain_weight_decay": [1e-5, 1e-6, 3e-5],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        shares = resolve_prior(self.target_prior, problem)
        adaptation = self.make_stage(
            Adaptation,
            target_shares=None if self.target_prior == "source" else shares.astype(np.float32),
            without=self.without or None,
            findings={"target_shares": by_class(shares, problem.classes)},
        )
        return [self.pretraining(), adaptation]
