"""How much memory a training takes."""

from predprey_env.kernels.mlp import parameter_count
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.transitions import Layout


def memory_need(layout: Layout, recipe: Recipe, round_steps: int) -> tuple[int, str]:
    """A training's bytes and what they are for, given how many steps a round records."""
    widths = [layout.now.stop, *recipe.hidden_widths, 1]
    # A round's steps exist a few times over while they are put into rows.
    rows = recipe.replay_capacity + 4 * round_steps + recipe.train_batch_size
    # Online, target, gradient and Adam's two moments, for an actor and a critic.
    networks = 10 * parameter_count(widths) + 3 * sum(widths) * recipe.train_batch_size
    return (
        4 * (rows * layout.width + len(layout.seats) * networks),
        f"training with replay_capacity={recipe.replay_capacity:,}, train_batch_size="
        f"{recipe.train_batch_size:,}, hidden_widths={list(recipe.hidden_widths)} and rounds of "
        f"{round_steps:,} steps",
    )
