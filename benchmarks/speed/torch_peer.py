"""SAIM² in PyTorch, for one seed or a batch of seeds, with three ways to multiply."""

import itertools
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from benchmarks.speed.peer import Settings, Start, both_domains

warnings.filterwarnings("ignore", "Sparse")


def set_up(compiled: bool = False) -> None:
    """For the whole process. `PEER_DEVICE=cuda` moves the dense product to a GPU."""
    # Weight decay makes them, and they slow a CPU. XLA flushes them without being asked.
    torch.set_flush_denormal(True)
    if os.environ.get("PEER_DEVICE", "cpu") != "cpu":
        torch.set_default_device(os.environ["PEER_DEVICE"])
    if compiled:
        TorchSaim2.equation_6 = torch.compile(TorchSaim2.equation_6)  # type: ignore[method-assign]


def _csr_product(matrix: scipy.sparse.csr_matrix, dense: torch.Tensor) -> torch.Tensor:
    arrays = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(*arrays, matrix.shape) @ dense


def _bag_product(matrix: scipy.sparse.csr_matrix, dense: torch.Tensor) -> torch.Tensor:
    columns, starts, values = map(torch.from_numpy, (matrix.indices, matrix.indptr, matrix.data))
    options = {"mode": "sum", "per_sample_weights": values, "include_last_offset": True}
    return embedding_bag(columns, dense.detach(), starts, **options)


class _SparseProduct(torch.autograd.Function):
    """The gradient is a second product, with SciPy's transpose: far faster than autograd's."""

    @staticmethod
    def forward(context: Any, dense: torch.Tensor, matrix: Any, product: Any) -> torch.Tensor:
        context.matrix, context.product = matrix, product
        return product(matrix, dense)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple:
        return context.product(context.matrix.T.tocsr(), gradient.contiguous()), None, None


class Features:
    """Both domains' rows, which all seeds share. `product` is dense, csr or bag."""

    def __init__(self, source: Any, labels: np.ndarray, pool: Any, product: str) -> None:
        self.sparse = both_domains(source, pool)
        self.labels = torch.tensor(labels, dtype=torch.int64)
        self._product = {"dense": None, "csr": _csr_product, "bag": _bag_product}[product]
        self._dense = None if self._product else torch.as_tensor(self.sparse.toarray())

    def times(self, rows: torch.Tensor, kernels: torch.Tensor) -> torch.Tensor:
        """Each seed's rows `[seeds, n]` times its kernel `[seeds, d, p]`."""
        if self._dense is not None:
            batch = self._dense.index_select(0, rows.ravel()).unflatten(0, rows.shape)
            return (batch[0] @ kernels.squeeze(0))[None] if len(rows) == 1 else batch @ kernels
        return self._sparse_times(rows, kernels)

    @torch.compiler.disable  # It goes through SciPy.
    def _sparse_times(self, rows: torch.Tensor, kernels: torch.Tensor) -> torch.Tensor:
        batch, (seeds, width, _) = self.sparse[rows.ravel().numpy()], kernels.shape
        # The seeds make one block-diagonal matrix.
        entries = np.diff(batch.indptr[:: rows.shape[1]])
        columns = batch.indices + np.repeat(width * np.arange(seeds, dtype=np.int32), entries)
        shape = rows.numel(), seeds * width
        blocks = scipy.sparse.csr_matrix((batch.data, columns, batch.indptr), shape)
        product = _SparseProduct.apply(kernels.flatten(0, 1), blocks, self._product)
        return product.unflatten(0, rows.shape)


class TorchSaim2:
    def __init__(self, features: Features, weights: Sequence[Any], settings: Settings) -> None:
        self.features, self.settings = features, settings
        self.weights = [torch.as_tensor(array).clone().requires_grad_() for array in weights]
        self.seeds = len(weights[0])

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.features.times(rows, self.weights[0]) + self.weights[1][:, None])

    def classify(self, embeddings: torch.Tensor) -> torch.Tensor:
        return embeddings @ self.weights[2] + self.weights[3][:, None]

    def classification_loss(self, embeddings: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Summed over the seeds, so that each gets its own gradient."""
        return self.seeds * cross_entropy(self.classify(embeddings).flatten(0, 1), labels.ravel())

    def equation_6(
        self, rows: torch.Tensor, pseudo: torch.Tensor, labels: torch.Tensor, directions: Any
    ) -> torch.Tensor:
        source, target = self.encode(rows).chunk(2, dim=1)
        anchor, *domains = ((directions @ z.mT).sort().values for z in (pseudo, source, target))
        distance = sum((domain - anchor).square().mean() for domain in domains)
        return (
            self.classification_loss(source, self.features.labels[rows[:, : source.shape[1]]])
            + self.classification_loss(pseudo, labels)
            + self.seeds * self.settings.swd_weight * distance
        )

    def pretrain(self) -> None:
        settings, labels = self.settings, self.features.labels
        adam = self._adam(settings.pretrain_learning_rate, settings.pretrain_weight_decay)
        for _ in range(settings.pretrain_steps):
            rows = torch.randint(len(labels), (self.seeds, settings.batch_size))
            _descend(adam, self.classification_loss(self.encode(rows), labels[rows]))

    @torch.no_grad()
    def pseudo_dataset(self) -> torch.Tensor:
        """Eq. 4 and 5 for a single seed: `[1, k, size, p]`."""
        labels, size = self.features.labels, self.settings.pseudo_samples
        embeddings = self.encode(torch.arange(len(labels))[None])
        is_correct, classes = self.classify(embeddings)[0].argmax(1) == labels, []
        for label in range(int(labels.max()) + 1):
            support = embeddings[0, is_correct & (labels == label)]
            variances, axes = torch.linalg.eigh(support.T.cov(correction=0))
            root = axes * variances.clamp(min=0).sqrt()
            drawn = support.mean(0) + torch.randn(8 * size, len(root)) @ root.T
            confident = drawn[
                self.classify(drawn[None])[0].softmax(1)[:, label] > self.settings.tau
            ]
            classes.append(confident[torch.arange(size) % len(confident)])
        return torch.stack(classes)[None]

    def adapt(self, pseudo: Any, steps: int) -> None:
        settings, sources = self.settings, len(self.features.labels)
        shape, every_seed = (self.seeds, settings.batch_size), torch.arange(self.seeds)[:, None]
        pseudo = torch.as_tensor(pseudo)
        labels = (torch.arange(shape[1]) * pseudo.shape[1] // shape[1]).expand(shape)
        adam = self._adam(settings.learning_rate, settings.weight_decay)
        for _ in range(steps):
            target_rows = torch.randint(sources, self.features.sparse.shape[0], shape)
            rows = torch.cat([torch.randint(sources, shape), target_rows], dim=1)
            samples = pseudo[every_seed, labels, torch.randint(pseudo.shape[2], shape)]
            noise = torch.randn(self.seeds, settings.projections, settings.hidden_units)
            _descend(adam, self.equation_6(rows, samples, labels, normalize(noise, dim=2)))

    def by_seed(self) -> list[list[np.ndarray]]:
        arrays = [weights.numpy(force=True) for weights in self.weights]
        return [[array[seed] for array in arrays] for seed in range(self.seeds)]

    def _adam(self, rate: float, decay: float) -> torch.optim.Adam:
        decayed = {"params": self.weights[:1], "weight_decay": 2 * decay}
        return torch.optim.Adam([decayed, {"params": self.weights[1:]}], rate, fused=True)


def _descend(adam: torch.optim.Adam, loss: torch.Tensor) -> None:
    adam.zero_grad()
    loss.backward()
    adam.step()


def adapt(features: Features, start: Start, steps: int) -> list[list[np.ndarray]]:
    model = TorchSaim2(features, start[:4], Settings())
    model.adapt(start.pseudo, steps)
    return model.by_seed()


def train_one_seed(features: Features, classes: int, settings: Settings) -> list[np.ndarray]:
    """All of Algorithm 1."""
    weights = []
    sizes = features.sparse.shape[1], settings.hidden_units, classes
    for inputs, outputs in itertools.pairwise(sizes):
        kernel = torch.nn.init.xavier_uniform_(torch.empty(inputs, outputs))
        weights += [kernel[None], torch.zeros(1, outputs)]
    model = TorchSaim2(features, weights, settings)
    model.pretrain()
    model.adapt(model.pseudo_dataset(), settings.steps)
    return model.by_seed()[0]
