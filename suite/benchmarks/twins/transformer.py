"""The dense transformer in eager PyTorch, from the same weights and with the same optimiser."""

import numpy as np
import torch
from torch.nn import functional


class EagerTransformer:
    def __init__(self, weights, context, clip):
        self.parameters = []
        self.weights = self._adopt(weights)
        self.blocks = self.weights["lower"] + self.weights["upper"]
        self.heads = self.blocks[0]["attention"]["query"].shape[1]
        age = torch.arange(context)[:, None] - torch.arange(context)
        slopes = 4.0 ** -torch.arange(self.heads)[None, :, None, None]
        self.bias = torch.where(age >= 0, -slopes * age, -torch.inf)
        self.clip = clip
        self.optimiser = torch.optim.Adam(self.parameters, fused=True)

    def _adopt(self, tree):
        if isinstance(tree, dict):
            return {name: self._adopt(branch) for name, branch in tree.items()}
        if isinstance(tree, list):
            return [self._adopt(branch) for branch in tree]
        self.parameters.append(torch.tensor(np.array(tree), requires_grad=True))
        return self.parameters[-1]

    def logits(self, text):
        x = functional.embedding(text, self.weights["embed"])
        for block in self.blocks:
            attention, normed = block["attention"], _norm(x)
            query, key, value = (
                (normed @ attention[name].flatten(1)).unflatten(2, (self.heads, -1)).transpose(1, 2)
                for name in ("query", "key", "value")
            )
            read = functional.scaled_dot_product_attention(query, key, value, self.bias)
            x = x + read.transpose(1, 2).flatten(2) @ attention["out"]
            x = x + functional.relu(_norm(x) @ block["up"]) @ block["down"]
        return _norm(x) @ self.weights["unembed"]

    def advance(self, batches, rates):
        """One step for each batch; gives the gradients' norms before clipping."""
        norms = []
        for batch, rate in zip(torch.tensor(batches, dtype=torch.long), rates, strict=True):
            logits = self.logits(batch[:, :-1])
            loss = functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
            self.optimiser.zero_grad()
            loss.backward()
            norms.append(torch.nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True))
            self.optimiser.param_groups[0]["lr"] = float(rate)
            self.optimiser.step()
        return torch.stack(norms).numpy()


def _norm(x):
    return functional.rms_norm(x, x.shape[-1:], eps=1e-8)
