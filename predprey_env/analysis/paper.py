"""What the paper did and printed: its teams, and its Table 1."""

from predprey_env.env.task import Task

TRAINED = "trained"
TRAINING_EPISODES = 100_000

# Table 1: for each team, the mean and its interval against the paper's Model 1, then Model 2.
TABLE_1 = {
    "3_interceptors": ((1.55, 1.46, 1.65), (1.44, 1.35, 1.53)),
    "2_interceptors_1_chaser": ((1.16, 1.09, 1.24), (1.05, 0.990, 1.12)),
    "1_interceptor_2_chasers": ((0.876, 0.824, 0.932), (0.998, 0.939, 1.06)),
    "3_chasers": ((0.154, 0.145, 0.164), (0.144, 0.136, 0.153)),
}


def clone_teams(task: Task) -> dict[str, list[str]]:
    """Each predator's policy on every seat. A lone predator has no clones."""
    seats = task.num_predators
    agents = task.predators if seats > 1 else []
    return {f"clones_of_{index}": [agent] * seats for index, agent in enumerate(agents)}


def scripted_teams(task: Task) -> dict[str, list[str]]:
    """Every mix of Interceptors and Chasers, from all Interceptors to all Chasers."""
    teams = {}
    for chasers in range(task.num_predators + 1):
        counts = {"interceptor": task.num_predators - chasers, "chaser": chasers}
        slug = "_".join(f"{n}_{name}{'s' * (n > 1)}" for name, n in counts.items() if n)
        teams[slug] = [name for name, n in counts.items() for _ in range(n)]
    return teams


def paper_teams(task: Task) -> dict[str, list[str]]:
    """The teams of the paper's section 2.3. A seat is an agent of the model or a scripted name."""
    return {TRAINED: task.predators} | clone_teams(task) | scripted_teams(task)


def learned_teams(task: Task) -> list[str]:
    return [TRAINED, *clone_teams(task)]


def team_label(slug: str) -> str:
    """How tables and figures name one of the paper's teams."""
    if slug == TRAINED:
        return "Trained team"
    if slug.startswith("clones"):
        return slug.replace("_", " ").capitalize()
    words = slug.title().split("_")
    return ", ".join(f"{n} {name}" for n, name in zip(words[::2], words[1::2], strict=True))
