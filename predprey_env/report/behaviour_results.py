"""What a study finds about behaviour. Each table given has a `model` column besides its own."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from predprey_env.analysis import behaviour_figures as figures
from predprey_env.analysis.behaviour import BINS, FRAMES, OPENING_STEPS, opening_share
from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.profile import SCRIPTED_PAIR, STRANGERS
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array
from predprey_env.analysis.teams import PURE_LABELS, pure_teams
from predprey_env.report.comparison import Comparison
from predprey_env.report.document import Chart, Topic


def _by_model(scores: Scores, table: pd.DataFrame, column: str, teams: Iterable[str]) -> Array:
    """The column's mean over these teams, for each model."""
    rows = table[table["team"].isin(list(teams))]
    return rows.groupby("model")[column].mean().reindex(scores.models).to_numpy(float)


def _labelled_teams(scores: Scores) -> dict[str, list[str]]:
    pure = zip(PURE_LABELS, pure_teams(scores.task), strict=True)
    return {
        "Trained team": [TRAINED],
        "Clones": list(clone_teams(scores.task)),
        **{label: [team] for label, team in pure},
    }


def timing_results(scores: Scores, timing: pd.DataFrame) -> Topic:
    """`timing` has each team's hits per episode at each step."""
    steps = timing["step"].max()
    # In shorter episodes, most hits would fall in the opening by chance.
    if steps < 4 * OPENING_STEPS:
        return Topic()
    curves = {
        label: timing[timing["team"].isin(teams)]
        .pivot_table("hits", "model", "step")
        .reindex(scores.models)
        .to_numpy()
        for label, teams in _labelled_teams(scores).items()
    }
    shares = {label: opening_share(curve) for label, curve in curves.items()}
    hypotheses = [
        Hypothesis(
            "3.2", f"{label} score mostly in an episode's opening, not by pursuit later on.",
            f"share of their hits in the first {OPENING_STEPS} of {steps:,} steps", shares[label],
            threshold=0.5,
        )
        for label in PURE_LABELS[:2]
    ]  # fmt: skip
    groups = {
        f"Share in the first {OPENING_STEPS} steps": shares,
        "Hits in them": {k: curve[:, :OPENING_STEPS].sum(axis=1) for k, curve in curves.items()},
        "Hits after them": {k: curve[:, OPENING_STEPS:].sum(axis=1) for k, curve in curves.items()},
    }
    title, note = "When hits happen", "The share of a team's hits that have come by each step."
    chart = Chart(
        "timing", title, f"{note} Thin lines are models.", partial(figures.timing, curves)
    )
    comparison = Comparison("timing", title, "Hits are per episode.", scores.models, groups)
    return Topic(hypotheses, [chart, comparison.table("Predators", folded=True)])


def place_results(scores: Scores, occupancy: pd.DataFrame, separation: pd.DataFrame) -> Topic:
    def grid(rows: pd.DataFrame) -> Array:
        return rows.groupby("cell")["share"].mean().to_numpy().reshape(BINS, BINS)

    teams, agents = _labelled_teams(scores), scores.task.predators
    del teams[PURE_LABELS[2]]
    maps = {key: grid(rows) for key, rows in occupancy.groupby(["model", "team", "agent", "frame"])}
    charts = []
    for frame, where, note in (
        ("arena", "in the arena", ""),
        ("prey", "around the prey", " The prey is at the centre, heading up."),
    ):
        columns = {m: [maps[m, TRAINED, agent, frame] for agent in agents] for m in scores.models}
        controls = {
            label: [maps[scores.models[0], teams[label][0], agent, frame] for agent in agents]
            for label in PURE_LABELS[:2]
        }
        charts.append(
            Chart(
                f"occupancy_{frame}", f"Where each predator goes, {where}",
                f"Each square is as large as the arena.{note} The scripted teams hunt the first "
                "model's prey.",
                partial(figures.occupancy, [*columns.items(), *controls.items()], frame == "prey"),
            )
        )  # fmt: skip
    groups = {
        heading: {
            label: _by_model(scores, separation[separation["frame"] == frame], "distance", team)
            for label, team in teams.items()
        }
        for heading, frame in zip(["In the arena", "Around the prey"], FRAMES, strict=True)
    }
    hypothesis = Hypothesis(
        "1.3", "Teammates have lasting roles: each favours its own parts of the arena.",
        "distance between seats' occupancy maps (0 to 1), trained team minus clones",
        groups["In the arena"]["Trained team"] - groups["In the arena"]["Clones"],
    )  # fmt: skip
    comparison = Comparison(
        "separation", "How far apart the seats' maps are",
        "Total variation distance: 0 for the same map, 1 for maps with no cell in common.",
        scores.models, groups,
    )  # fmt: skip
    return Topic([hypothesis], [*charts, comparison.table("Predators", folded=True)])


def policy_results(scores: Scores, likeness: pd.DataFrame, diversity: pd.DataFrame) -> Topic:
    cosines = {
        f"Like {label}": {
            agent: rows.set_index("model")[column].reindex(scores.models).to_numpy()
            for agent, rows in likeness.groupby("agent", sort=False)
        }
        for label, column in (("a Chaser", "chaser"), ("an Interceptor", "interceptor"))
    }
    chaser, interceptor = (np.mean(list(group.values()), axis=0) for group in cosines.values())
    pairs = {"Teammates": TRAINED, "Strangers": STRANGERS, "Chaser and Interceptor": SCRIPTED_PAIR}
    distances = {
        label: _by_model(scores, diversity, "distance", [team])
        for label, team in pairs.items()
        if team in set(diversity["team"])
    }
    hypotheses = [
        Hypothesis(
            "4.2", "Trained predators push more like an Interceptor than like a Chaser.",
            "cosine with an Interceptor's push minus with a Chaser's", interceptor - chaser,
        )
    ]  # fmt: skip
    if "Strangers" in distances:
        hypotheses.append(
            Hypothesis(
                "1.3", "Teammates learn to differ, more than separately trained predators do.",
                "System Neural Diversity, teammates minus strangers",
                distances["Teammates"] - distances["Strangers"],
            )
        )  # fmt: skip
    cosine = "The cosine between two pushes is 1 for the same direction and 0 for unrelated ones."
    distance = (
        "System Neural Diversity is the mean distance between pushes on the same observations."
    )
    chart = Chart(
        "policies", "What the policies resemble, and how they differ",
        f"Left, a dot is one trained predator. {cosine} Right, a dot is one model. {distance} "
        "Clones have none.",
        partial(figures.policies, likeness, distances),
    )  # fmt: skip
    tables = [
        Comparison("likeness", "Likeness", cosine, scores.models, cosines).table("Seat", True),
        Comparison(
            "diversity",
            "Diversity",
            distance,
            scores.models,
            {"System Neural Diversity": distances},
        ).table("Between", True),
    ]
    return Topic(hypotheses, [chart, *tables])


def coupling_results(scores: Scores, coupling: pd.DataFrame) -> Topic:
    chasers = next(iter(pure_teams(scores.task)))
    teams = {"Trained team": TRAINED, "Strangers": STRANGERS, "Chasers": chasers}
    teams = {label: team for label, team in teams.items() if team in set(coupling["team"])}
    if "Trained team" not in teams:
        return Topic()
    libraries = sorted(set(coupling["library"]))
    # For "skill" and "null", each team's (model, library) array.
    skill, null = (
        {
            label: np.transpose([
                _by_model(scores, coupling[coupling["library"] == size], column, [team])
                for size in libraries
            ])
            for label, team in teams.items()
        }
        for column in ("skill", "null")
    )  # fmt: skip
    final = {label: values[:, -1] for label, values in skill.items()}
    trained = final["Trained team"]
    hypotheses = [
        Hypothesis(
            "1.4", "Teammates' paths are coupled.",
            "cross-map skill, the same episode minus a shuffled one",
            trained - null["Trained team"][:, -1],
        ),
        *(
            Hypothesis(
                "1.4", f"Teammates are more tightly coupled than {rivals} on the same prey.",
                f"raw cross-map skill, trained team minus {rivals}", trained - final[label],
            )
            for label, rivals in (("Chasers", "Chasers"), ("Strangers", "strangers"))
            if label in teams
        ),
    ]  # fmt: skip
    groups = {
        f"Skill, library of {libraries[0]}": {label: each[:, 0] for label, each in skill.items()},
        f"Skill, library of {libraries[-1]}": final,
        "Shuffled episodes": {label: each[:, -1] for label, each in null.items()},
        "Skill above shuffled": {label: final[label] - null[label][:, -1] for label in teams},
    }
    title = "Coordination by convergent cross mapping"
    note = (
        "Skill is the correlation between a teammate's position and its estimate from a predator's "
        "own recent path. Chasers ignore each other, so theirs is what sharing a prey can give. "
        "Periodic paths predict each other even across episodes."
    )
    chart = Chart(
        "coupling", title, f"{note} Thin lines are models.",
        partial(figures.coupling, libraries, skill, null),
    )  # fmt: skip
    comparison = Comparison("coupling", title, note, scores.models, groups)
    return Topic(hypotheses, [chart, comparison.table("Predators", folded=True)])
