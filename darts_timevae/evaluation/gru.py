"""Several small GRUs trained side by side, one per seed of a judge.

A judge has a few hundred weights, so its time goes into the dispatch of operations rather than
arithmetic. Stacking the seeds and writing the backward pass by hand needs far fewer operations
than one `nn.GRU` per seed, whose equations and initialisation these are.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class StackedGRU(nn.Module):
    """Independent one-layer GRUs, each with a linear read-out to one number per step."""

    def __init__(self, n_copies: int, n_inputs: int, width: int, rng: np.random.Generator) -> None:
        super().__init__()

        def uniform(rows: int, columns: int) -> nn.Parameter:
            draws = rng.uniform(-1, 1, (n_copies, rows, columns)) / np.sqrt(width)
            return nn.Parameter(torch.tensor(draws, dtype=torch.float32))

        self.input_weight, self.input_bias = uniform(3 * width, n_inputs), uniform(3 * width, 1)
        self.state_weight, self.state_bias = uniform(3 * width, width), uniform(3 * width, 1)
        self.output_weight, self.output_bias = uniform(1, width), uniform(1, 1)

    def forward(self, inputs: Tensor, *, last_only: bool = False) -> Tensor:
        """Map (time, copy, batch, input) to (time, copy, batch), or to the last step of it."""
        states = _Recurrence.apply(
            inputs, self.input_weight, self.input_bias, self.state_weight, self.state_bias
        )
        if last_only:
            states = states[-1:]
        return (self.output_weight @ states + self.output_bias).squeeze(2)


class _Recurrence(torch.autograd.Function):
    """All states, as (time, copy, width, batch): with the batch last, each gate is one block."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        input_weight: Tensor,
        input_bias: Tensor,
        state_weight: Tensor,
        state_bias: Tensor,
    ) -> Tensor:
        length, n_copies, batch, _ = inputs.shape
        width = state_weight.shape[2]
        # `gates` starts as the inputs' share of the gates and is turned into them in place.
        gates = (input_weight.detach() @ inputs.mT).add_(input_bias)
        recurrent = torch.empty_like(gates)
        states = inputs.new_zeros(length + 1, n_copies, width, batch)
        reset, update, candidate = gates.split(width, dim=2)
        state = states.unbind()
        for t, (shares, both, both_share, r, z, n, n_share) in enumerate(
            zip(
                recurrent,
                gates[:, :, : 2 * width],
                recurrent[:, :, : 2 * width],
                reset,
                update,
                candidate,
                recurrent[:, :, 2 * width :],
                strict=True,
            )
        ):
            torch.baddbmm(state_bias, state_weight, state[t], out=shares)
            both.add_(both_share).sigmoid_()
            n.addcmul_(r, n_share).tanh_()
            torch.lerp(n, state[t], z, out=state[t + 1])
        ctx.save_for_backward(inputs, state_weight, gates, recurrent, states)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor | None, ...]:
        inputs, state_weight, gates, recurrent, states = ctx.saved_tensors
        length, n_copies, width, batch = grad_states.shape
        reset, update, candidate = gates.split(width, dim=2)

        # Derivatives of each new state by the sums that enter its gates, for all steps at once.
        slopes = gates.new_empty(length, n_copies, 4, width, batch)
        by_reset, by_update, by_share, by_candidate = slopes.unbind(2)
        kept = 1 - update
        torch.addcmul(kept, kept * candidate, candidate, value=-1, out=by_candidate)
        torch.sub(states[1:], candidate, out=by_update).mul_(kept)
        torch.mul(by_candidate, reset, out=by_share)
        torch.addcmul(by_share, by_share, reset, value=-1, out=by_reset)
        by_reset.mul_(recurrent[:, :, 2 * width :])

        grads = slopes.flatten(2, 3)
        grad_recurrent = grads[:, :, : 3 * width]
        backward_weight, carried = state_weight.mT, torch.zeros_like(states[0])
        steps = zip(grad_states, slopes, grad_recurrent, update, strict=True)
        for grad_state, slope, grad_shares, z in reversed(list(steps)):
            carried.add_(grad_state)
            slope.mul_(carried.unsqueeze(1))
            carried.mul_(z).baddbmm_(backward_weight, grad_shares)

        def without_share(grad: Tensor) -> Tensor:
            return torch.cat([grad[:, : 2 * width], grad[:, 3 * width :]], dim=1)

        grad_bias = grads.sum(0).sum(-1, keepdim=True)
        return (
            None,
            without_share((grads @ inputs).sum(0)),
            without_share(grad_bias),
            (grad_recurrent @ states[:-1].mT).sum(0),
            grad_bias[:, : 3 * width],
        )
