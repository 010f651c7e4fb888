"""Several ReLU networks of one shape, run as a single differentiable op."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from predprey_env.base.errors import InputError
from predprey_env.kernels.mlp import TILE, Floats, empty_tiles, parameter_count, split_layers
from predprey_env.learning import stack_kernels
from predprey_env.learning.initial import glorot
from predprey_env.learning.stack_kernels import ZEROS, part_count

_MOST_SPARES = 4


def with_constant_rows(batch: Tensor) -> Tensor:
    """The batch with the rows that the indices ONES and ZEROS pick."""
    return torch.cat([batch, torch.ones_like(batch[:1]), torch.zeros_like(batch[:1])])


class Stack:
    """The wiring of a stack. The parameters are a (member, flat) tensor that the caller holds.

    Member m reads the rows `sources[m]` of a (feature, sample) batch, where ZEROS and ONES stand
    for constant rows. Members with fewer inputs are padded with zeros. A call may replace each
    member's inputs from `own_first[m]` on with a tensor of its own; gradients flow to that tensor
    and to the parameters, but not to the batch.
    """

    def __init__(
        self,
        sources: Sequence[NDArray[np.int64]],
        later_widths: Sequence[int],
        own_first: Sequence[int] | None = None,
    ) -> None:
        self._input_sizes = [len(rows) for rows in sources]
        self.widths = np.array([max(self._input_sizes), *later_widths], np.int64)
        self.sources = np.full((len(sources), self.widths[0]), ZEROS, np.int64)
        for padded, rows in zip(self.sources, sources, strict=True):
            padded[: len(rows)] = rows
        self.own_first = np.array(own_first or [0] * len(sources), np.int64)
        self.shape = (len(sources), parameter_count(self.widths.tolist()))
        layers = split_layers(np.empty(self.shape[1]), self.widths.tolist())
        self.sizes = np.tile([part.size for pair in layers for part in pair], (len(sources), 1))
        self._rows_read = int(self.sources.max()) + 1
        self._own_room = int(self.widths[0] - self.own_first.max())
        self._spare_tiles: deque[Floats] = deque(maxlen=_MOST_SPARES)
        self._wiring: dict[torch.device, tuple[Tensor, ...]] = {}

    def unpadded(self, member: int) -> Tensor:
        """Where a member's own flat parameters lie in its row."""
        layers = split_layers(np.arange(self.shape[1]), self.widths.tolist())
        layers[0] = (layers[0][0][:, : self._input_sizes[member]], layers[0][1])
        return torch.from_numpy(np.concatenate([part.ravel() for pair in layers for part in pair]))

    def initial_parameters(self, generator: np.random.Generator) -> Tensor:
        parameters = torch.zeros(self.shape)
        for member, size in enumerate(self._input_sizes):
            fresh = glorot([size, *self.widths[1:]], generator)
            parameters[member, self.unpadded(member)] = torch.from_numpy(fresh)
        return parameters

    def __call__(self, parameters: Tensor, batch: Tensor, own: Tensor | None = None) -> Tensor:
        """The outputs, as (member, output, sample)."""
        if own is None:
            own = batch.new_empty((self.shape[0], 0, batch.shape[-1]))
        members, own_rows, samples = own.shape
        if (
            parameters.shape != self.shape
            or (members, samples) != (self.shape[0], *batch.shape[1:])
            or own_rows > self._own_room
            or batch.shape[0] < self._rows_read
        ):
            shapes = [tuple(tensor.shape) for tensor in (parameters, batch, own)]
            raise InputError(f"tensors of shapes {shapes} do not fit a stack of {self.widths}")
        if not parameters.is_cpu:
            return self.in_plain_torch(parameters, batch, own)
        if parameters.requires_grad or own.requires_grad:
            return _StackOp.apply(self, parameters, batch, own)
        tiles = self.borrow_tiles(part_count(samples))
        outputs = self.forward(parameters, batch, own, tiles)
        self.return_tiles(tiles)
        return outputs

    def forward(self, parameters: Tensor, batch: Tensor, own: Tensor, tiles: Floats) -> Tensor:
        members, _, samples = own.shape
        outputs = np.empty((members, self.widths[-1], samples), np.float32)
        stack_kernels.forward(
            _array(parameters), self.widths, self.sources, self.own_first, _array(batch),
            _array(own), part_count(samples), tiles, outputs,
        )  # fmt: skip
        return torch.from_numpy(outputs)

    def in_plain_torch(self, parameters: Tensor, batch: Tensor, own: Tensor) -> Tensor:
        """The same function for any device."""
        if batch.device not in self._wiring:
            own_rows = self.own_first[:, None, None] + np.arange(self._own_room)[:, None]
            both = (torch.tensor(rows, device=batch.device) for rows in (self.sources, own_rows))
            self._wiring[batch.device] = tuple(both)
        sources, places = self._wiring[batch.device]
        values = (with_constant_rows(batch) if self.sources.min() < 0 else batch)[sources]
        if own.shape[1]:
            values = values.scatter(1, places[:, : own.shape[1]].expand_as(own), own)
        # One split, since each slice's gradient would be a tensor as large as all the parameters.
        parts = parameters.split(self.sizes[0].tolist(), dim=1)
        for index, (weights, biases) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            weights = weights.unflatten(1, (biases.shape[1], -1))
            values = torch.baddbmm(biases[..., None], weights, values.relu() if index else values)
        return values

    def borrow_tiles(self, count: int) -> Floats:
        """Tiles are megabytes, and new ones would be paged in again on every call."""
        for index, tiles in enumerate(self._spare_tiles):
            if tiles.shape[1] == count:
                del self._spare_tiles[index]
                return tiles
        return empty_tiles(self.shape[0], count, int(self.widths.sum()))

    def return_tiles(self, tiles: Floats) -> None:
        self._spare_tiles.append(tiles)


def _array(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.numpy(), np.float32)


class _StackOp(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, stack: Stack, parameters: Tensor, batch: Tensor, own: Tensor
    ) -> Tensor:
        context.stack, context.own_shape = stack, own.shape
        context.tiles = stack.borrow_tiles(-(-own.shape[-1] // TILE))
        context.save_for_backward(parameters)
        return stack.forward(parameters, batch, own, context.tiles)

    @staticmethod
    def backward(context: Any, output_slopes: Tensor) -> Any:
        stack, (parameters,) = context.stack, context.saved_tensors
        _, wants_parameters, _, wants_own = context.needs_input_grad
        members, own_rows, samples = context.own_shape
        parts = part_count(samples)
        gradient = np.zeros((members, parts, stack.shape[1] * wants_parameters), np.float32)
        own_slopes = np.empty((members, own_rows * wants_own, samples), np.float32)
        slopes = stack.borrow_tiles(parts)
        stack_kernels.backward(
            _array(parameters), stack.widths, stack.own_first, context.tiles, slopes,
            _array(output_slopes), gradient, own_slopes,
        )  # fmt: skip
        stack.return_tiles(slopes)
        # The tiles go back into use, so a second backward pass must fail rather than read them.
        stack.return_tiles(vars(context).pop("tiles"))
        gradient = gradient.sum(axis=1) if parts > 1 else gradient[:, 0]
        return (
            None,
            torch.from_numpy(gradient) if wants_parameters else None,
            None,
            torch.from_numpy(own_slopes) if wants_own else None,
        )
