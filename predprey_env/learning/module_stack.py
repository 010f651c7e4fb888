"""Any torch modules behind the interface of a `Stack`."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from predprey_env.base.errors import InputError
from predprey_env.learning.stack import with_constant_rows


def trainable(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}


def flatten(tensors: Iterable[Tensor]) -> Tensor:
    with torch.no_grad():
        return torch.cat([tensor.reshape(-1) for tensor in tensors])


class FlatParameters:
    """Keeps a module's parameters as views of one vector, so that one copy reads or sets them."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._tensors = list(tensors)
        self._addresses: list[int] = []

    def __call__(self) -> Tensor:
        # Moving or copying a module gives its parameters memory of their own again.
        if self._addresses != [tensor.data_ptr() for tensor in self._tensors]:
            self._flat = flatten(self._tensors)
            nn.utils.vector_to_parameters(self._flat, self._tensors)
            self._addresses = [tensor.data_ptr() for tensor in self._tensors]
        return self._flat


def require_pure(module: nn.Module, name: str) -> None:
    """Targets, probability ratios and exact resuming need outputs that the weights alone fix."""
    if not trainable(module):
        raise InputError(f"{name} has no parameters to learn")
    for layer in module.modules():
        if isinstance(layer, _BatchNorm):
            raise InputError(f"{name} has batch normalisation; use LayerNorm instead")
        if isinstance(layer, _DropoutNd) and layer.p:
            raise InputError(f"{name} has dropout; set it to 0")


class ModuleStack:
    """Each module maps (sample, input) to (sample, output), with the parameters that it is lent."""

    def __init__(
        self,
        modules: Sequence[nn.Module],
        sources: Sequence[NDArray[np.int64]],
        own_first: Sequence[int] | None = None,
    ) -> None:
        self._modules, self._sources = modules, [torch.from_numpy(rows) for rows in sources]
        self._own_first = own_first or [0] * len(modules)
        self._tensors = [trainable(module) for module in modules]
        self.sizes = np.zeros((len(modules), max(map(len, self._tensors))), np.int64)
        for sizes, tensors in zip(self.sizes, self._tensors, strict=True):
            sizes[: len(tensors)] = [tensor.numel() for tensor in tensors.values()]
        self.shape = (len(modules), int(self.sizes.sum(axis=1).max()))

    def unpadded(self, member: int) -> Tensor:
        return torch.arange(self.sizes[member].sum())

    def __call__(self, parameters: Tensor, batch: Tensor, own: Tensor | None = None) -> Tensor:
        batch, outputs = with_constant_rows(batch), []
        for member, (module, tensors) in enumerate(zip(self._modules, self._tensors, strict=True)):
            inputs, first = batch[self._sources[member]], self._own_first[member]
            if own is not None:
                inputs = torch.cat([inputs[:first], own[member], inputs[first + own.shape[1] :]])
            sizes = self.sizes[member].tolist()
            parts = parameters[member].split([*sizes, self.shape[1] - sum(sizes)])
            lent = {n: p.view(t.shape) for (n, t), p in zip(tensors.items(), parts, strict=False)}
            outputs.append(functional_call(module, lent, inputs.T.contiguous()).T)
        return torch.stack(outputs)
