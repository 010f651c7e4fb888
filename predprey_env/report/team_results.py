"""What a study finds about teams: mixes, seats, strangers, cross-play and a teammate's loss."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array, format_number
from predprey_env.analysis.teams import MISHAPS, mixed_teams, reseated_teams
from predprey_env.env.palette import seat_number
from predprey_env.report.comparison import Comparison
from predprey_env.report.document import Chart, Table, Topic
from predprey_env.report.drawing import INK, WIDTH, short

# With more models, the numbers would not fit the cells of the cross-play figure.
_MOST_ANNOTATED = 16


def lead_of_best(candidates: Array, baseline: Array) -> Array:
    """The lead of each model's best (model, team, episode) candidate over (model, episode).

    The best is picked on one half of the episodes and scored on the other, both ways round, so
    that luck in picking adds nothing to the lead.
    """
    leads = candidates - baseline[:, None]
    if leads.shape[2] < 2:
        return np.full(len(leads), np.nan)
    even, odd = leads[..., ::2].mean(axis=2), leads[..., 1::2].mean(axis=2)
    models = np.arange(len(leads))
    return (even[models, odd.argmax(axis=1)] + odd[models, even.argmax(axis=1)]) / 2


def cross_play(scores: Scores) -> Array:
    """Hits per episode of each model's predators (rows) against each model's prey (columns)."""
    by_place = scores.means([TRAINED, *scores.named("visitors_")])
    return np.stack([np.roll(hits, host) for host, hits in enumerate(by_place)], axis=1)


def compositions(scores: Scores) -> Topic:
    mixes, orders = mixed_teams(scores.task), reseated_teams(scores.task)
    trained, reseated = scores.mean(TRAINED), scores.mean(*orders)
    best_lead = lead_of_best(scores.stack(mixes), scores.hits(TRAINED))
    hypotheses = [
        Hypothesis(
            "4.1", "Doubling one policy in place of another can beat the trained team.",
            "hits per episode, best mix minus the trained team", best_lead,
        ),
        Hypothesis(
            "1.3", "Each policy needs its own seat: in another order, they score less.",
            "hits per episode, trained team minus its reseatings", trained - reseated,
        ),
    ]  # fmt: skip
    groups = {
        "Against their own prey": {
            "Trained team": trained,
            "Reseated": reseated,
            "Best mix": trained + best_lead,
            "All mixes": scores.mean(*mixes),
            "Clones": scores.mean(*clone_teams(scores.task)),
        }
    }
    note = "In a mix, one policy also takes a teammate's seat."
    if scores.named("strangers_"):
        together = scores.mean(*scores.named("visitors_")[: scores.task.num_predators])
        strangers = scores.mean(*scores.named("strangers_"))
        clones = scores.mean(*scores.named("visiting_clones_"))
        groups["Against a prey that none has met"] = {
            "Trained team": together, "Reseated": scores.mean(*scores.named("visiting_reseated_")),
            "Strangers": strangers, "Clones": clones,
        }  # fmt: skip
        note += " Strangers each come from a different model."
        hypotheses += [
            Hypothesis(
                "4.1", "Diversity helps even without training together: strangers beat clones.",
                "hits per episode on an unmet prey, strangers minus clones", strangers - clones,
            ),
            Hypothesis(
                "1.4", "Training together helps: trained teams beat strangers.",
                "hits per episode on an unmet prey, trained teams minus strangers",
                together - strangers,
            ),
        ]  # fmt: skip
    comparison = Comparison("teams", "Who is on the team", note, scores.models, groups)
    each = {
        ", ".join(str(seat_number(agent)) for agent in team): scores.mean(name)
        for name, team in (mixes | orders).items()
    }
    seatings = Comparison(
        "seatings", "Every mix and reseating", "A policy's number means nothing across models; "
        "the CSV has each model's own figures.", scores.models, {"Hits per episode": each},
    )  # fmt: skip
    tables = [
        comparison.table("Team", folded=True),
        seatings.table("Policies, by seat", folded=True),
    ]
    return Topic(hypotheses, [comparison.chart("Hits per episode"), *tables])


def _draw_cross_play(matrix: Array, models: list[str], figure: Figure) -> None:
    figure.set_size_inches(WIDTH, min(2.0 + 0.26 * len(models), WIDTH))
    axes, names = figure.subplots(), [short(model) for model in models]
    mesh = axes.pcolormesh(matrix, cmap="Blues", edgecolors="white", linewidth=0.5)
    centres, middle = np.arange(len(models)) + 0.5, (matrix.min() + matrix.max()) / 2
    axes.set_xticks(centres, names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(centres, names)
    axes.set(xlabel="Prey", ylabel="Predators", frame_on=False, ylim=(len(models), 0))
    axes.tick_params(length=0)
    figure.colorbar(mesh, label="Hits per episode")
    for (row, column), hits in np.ndenumerate(matrix) if len(models) <= _MOST_ANNOTATED else ():
        axes.text(
            column + 0.5, row + 0.5, format_number(hits), ha="center", va="center",
            color="white" if hits > middle + np.ptp(matrix) / 8 else INK, fontsize="small",
            fontweight="bold" if row == column else "normal",
        )  # fmt: skip


def cross_play_results(scores: Scores) -> Topic:
    if len(scores.models) < 2:
        return Topic()
    matrix, models = cross_play(scores), scores.models
    hypothesis = Hypothesis(
        "", "A prey concedes more to its own predators than to other models'.",
        "hits per episode, own predators minus the others",
        scores.mean(TRAINED) - scores.mean(*scores.named("visitors_")),
    )  # fmt: skip
    note = "Hits per episode of each model's trained team against each model's prey."
    pairs = pd.MultiIndex.from_product([models, models], names=["predators", "prey"])
    table = Table(
        "cross_play", "Cross-play, in numbers", note,
        pd.DataFrame({"mean": matrix.ravel()}, pairs).reset_index(), ["Predators", *models],
        [[model, *map(format_number, row)] for model, row in zip(models, matrix, strict=True)],
        folded=True,
    )  # fmt: skip
    chart = Chart("cross_play", "Cross-play", note, partial(_draw_cross_play, matrix, models))
    return Topic([hypothesis], [chart, table])


def teammate_results(scores: Scores) -> Topic:
    agents = scores.task.predators
    whole = {"As trained": scores.mean(TRAINED)}
    others = {"As trained": whole["As trained"] * (len(agents) - 1) / len(agents)}
    for mishap, label in MISHAPS.items():
        teams = [f"{mishap}_at_{seat}" for seat in range(len(agents))]
        own = [scores.mean(t, column=f"hits_{a}") for t, a in zip(teams, agents, strict=True)]
        whole[label] = scores.mean(*teams)
        others[label] = whole[label] - np.mean(own, axis=0)
    scripted = np.maximum(whole[MISHAPS["chaser"]], whole[MISHAPS["interceptor"]])
    hypotheses = [
        *(
            Hypothesis(
                "1.3", f"When a teammate is {label.lower()}, the others step up and score more.",
                f"the others' hits per episode, with it {label.lower()} minus as trained",
                others[label] - others["As trained"],
            )
            for label in (MISHAPS["lost"], MISHAPS["still"])
        ),
        Hypothesis(
            "4.1", "Neither a Chaser nor an Interceptor can stand in for a trained teammate.",
            "hits per episode, trained team minus the better stand-in",
            whole["As trained"] - scripted,
        ),
    ]  # fmt: skip
    comparison = Comparison(
        "teammate", "One teammate lost or replaced",
        "Each seat in turn. A lost teammate's body is gone and its offset reads zero; a frozen one "
        "stays in the arena and does not push.",
        scores.models, {"The whole team": whole, "The other predators alone": others},
    )  # fmt: skip
    table = comparison.table("Teammate", folded=True)
    return Topic(hypotheses, [comparison.chart("Hits per episode"), table])
