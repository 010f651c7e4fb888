"""Episode tables with chosen means."""

import numpy as np
import pandas as pd

from predprey_env.analysis.paper import paper_teams
from predprey_env.env.task import Task

# In the order of `paper_teams`: every claim of the paper is true of these.
AS_THE_PAPER_SAYS = (100, 50, 60, 70, 3.0, 2.0, 1.0, 0.3)


def episodes_with_means(*models, episodes=300):
    """Poisson hits around the eight means of each model."""
    random = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame(
            {
                "model": f"model_{number}",
                "team": team,
                "episode": range(episodes),
                "hits": random.poisson(mean, episodes),
            }
        )
        for number, means in enumerate(models, 1)
        for team, mean in zip(paper_teams(Task()), means, strict=True)
    )
