"""A policy that picks, at each step, which scripted policy to follow (the paper's section 4.2)."""

from collections.abc import Sequence

import numpy as np

from predprey_env.policies.policy import Floats, Keys, Policy


def follow_choices(
    options: Sequence[Policy],
    choices: Floats,
    observations: Floats,
    keys: Keys,
    turn: int,
    actions: Floats,
) -> None:
    """Write the action of the option that each world chose."""
    proposal = np.empty_like(actions)
    # The choice was drawn from `keys`, and must say nothing of an option's own draws.
    other_keys = keys ^ np.uint64(2**63)
    for index, option in enumerate(options):
        option.act(observations, other_keys, turn, proposal)
        np.copyto(actions, proposal, where=choices == index)


class Switcher(Policy):
    def __init__(self, name: str, chooser: Policy, options: Sequence[Policy]) -> None:
        """`chooser` acts in Discrete(len(options))."""
        super().__init__(name, chooser.observation_size, options[0].action_space)
        self.chooser, self._options = chooser, options

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        choices = np.empty((1, len(keys)), np.float32)
        self.chooser.act(observations, keys, turn, choices)
        follow_choices(self._options, choices, observations, keys, turn, actions)
