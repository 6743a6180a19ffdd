"""SAIM²'s adaptation step in eager PyTorch, dense and for one seed: the yardstick for speed."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from saim2_jax.core.networks import Params
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.saim2 import Saim2


class TorchAdaptation:
    """Starts from one seed's pretrained parameters and pseudo-dataset `[k, size, p]`."""

    def __init__(
        self, method: Saim2, domains: "Domains", params: Params, pseudo: np.ndarray
    ) -> None:
        self.method, self.domains = method, domains
        self.encoder, self.classifier = _linear(params["encoder"]), _linear(params["classifier"])
        self.pseudo = torch.tensor(pseudo).flatten(0, 1)
        self.pseudo_labels = torch.arange(len(pseudo)).repeat_interleave(pseudo.shape[1])
        decayed = {"params": [self.encoder.weight], "weight_decay": 2 * method.weight_decay}
        others = {"params": [self.encoder.bias, *self.classifier.parameters()]}
        self.optimizer = torch.optim.Adam([decayed, others], method.learning_rate, fused=True)

    def step(self) -> None:
        size, (features, labels) = self.method.batch_size, (self.domains.rows, self.domains.labels)
        source_rows = torch.randint(len(labels), (size,))
        rows = torch.cat([source_rows, torch.randint(len(labels), len(features), (size,))])
        source, target = self.encoder(features.index_select(0, rows)).sigmoid().split(size)
        pseudo_rows = torch.randint(len(self.pseudo), (size,))
        pseudo = self.pseudo[pseudo_rows]
        directions = normalize(torch.randn(self.method.projections, pseudo.shape[1]))
        anchor = (directions @ pseudo.T).sort().values
        distances = [
            ((directions @ z.T).sort().values - anchor).square().mean() for z in (source, target)
        ]
        loss = (
            cross_entropy(self.classifier(source), labels[source_rows])
            + cross_entropy(self.classifier(pseudo), self.pseudo_labels[pseudo_rows])
            + self.method.swd_weight * sum(distances)
        )
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.classifier(self.encoder(torch.tensor(rows)).sigmoid()).argmax(1).numpy()


class Domains:
    """Both domains as one dense tensor, which all seeds share."""

    def __init__(self, problem: Problem) -> None:
        dense = [np.asarray(rows.todense()) for rows in (problem.source, problem.target)]  # type: ignore[union-attr]
        self.rows = torch.tensor(np.vstack(dense), dtype=torch.float32)
        self.labels = torch.tensor(problem.labels, dtype=torch.int64)


def _linear(layer: Params) -> torch.nn.Linear:
    linear = torch.nn.Linear(*layer["kernel"].shape)
    linear.load_state_dict(
        {"weight": torch.tensor(layer["kernel"].T), "bias": torch.tensor(layer["bias"])}
    )
    return linear
