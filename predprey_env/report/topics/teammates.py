"""What a team does when one of its predators is lost, or is replaced by a script."""

import numpy as np

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import MISHAPS, teammate_matches
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.topic import Results, Study, Topic


class Teammates(Topic):
    title = "Teams"

    def matches(self, subject: Subject) -> dict[str, Match]:
        return teammate_matches(subject.model)

    def results(self, study: Study) -> Results:
        scores, agents = study.scores, study.scores.task.predators
        whole = {"As trained": scores.mean(TRAINED)}
        others = {"As trained": whole["As trained"] * (len(agents) - 1) / len(agents)}
        for mishap, label in MISHAPS.items():
            teams = [f"{mishap}_at_{seat}" for seat in range(len(agents))]
            own = [scores.mean(t, column=f"hits_{a}") for t, a in zip(teams, agents, strict=True)]
            whole[label] = scores.mean(*teams)
            others[label] = whole[label] - np.mean(own, axis=0)
        for label in MISHAPS["lost"], MISHAPS["still"]:
            yield Hypothesis(
                "1.3", f"When a teammate is {label.lower()}, the others step up and score more.",
                f"the others' hits per episode, with it {label.lower()} minus as trained",
                others[label] - others["As trained"],
            )  # fmt: skip
        yield Hypothesis(
            "4.1", "Neither a Chaser nor an Interceptor can stand in for a trained teammate.",
            "hits per episode, trained team minus the better stand-in",
            whole["As trained"] - np.maximum(whole["A Chaser"], whole["An Interceptor"]),
        )  # fmt: skip
        breakdown = Breakdown(
            "teammate", "One teammate lost or replaced",
            "Each seat in turn. A lost teammate's body is gone and its offset reads zero; a frozen "
            "one stays in the arena and does not push.",
            scores, {"The whole team": whole, "The other predators alone": others},
        )  # fmt: skip
        yield breakdown.chart("Hits per episode")
        yield breakdown.table("Teammate", folded=True)
