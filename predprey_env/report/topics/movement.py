"""The paper's section 4.1: whether a predator's movement depends on its company, or on time."""

from itertools import combinations, product
from typing import ClassVar

import numpy as np

from predprey_env.analysis.behaviour import coarse_map, gait, separation
from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.subject import RECORDED_STEPS, Subject
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.topic import Results, Rows, Study, Topic

_COMPANY = {
    "trained": "Its own team",
    "clones": "Its clones",
    "chaser": "Chasers",
    "interceptor": "Interceptors",
    "evader": "Its own team, on the evader",
}
# So many long episodes are played, each as long as so many of the study's.
_LONG_EPISODES, _TIMES_AS_LONG = 4, 10
# The same ground: maps overlap by at least this share of what two long episodes' maps do.
_SAME_GROUND = 0.95


class Company(Topic):
    title = "Behaviour"
    tables: ClassVar = {
        "company": {"company": str, "agent": str, "shift": float, "speed": float, "gap": float}
    }

    def measure(self, subject: Subject) -> Rows:
        agents, rows = subject.task.predators, []
        usual, evaders = subject.recordings[TRAINED], ["evader"] * subject.task.num_prey
        matches = [
            ("trained", subject.match(agents), agents),
            ("evader", Match(subject.model, evaders), agents),
        ]
        for agent, company in product(agents, ("clones", "chaser", "interceptor")):
            team = [agent if company == "clones" or seat == agent else company for seat in agents]
            matches.append((company, subject.match(team), [agent]))
        for company, match, watched in matches:
            # On other starts, so that its own team's shift shows what chance adds to each.
            recording = subject.record(match, draw=1)
            for agent in watched:
                shift = separation([coarse_map(each, agent) for each in (usual, recording)])
                rows.append((company, agent, shift, *gait(recording, agent)))
        return {"company": rows}

    def results(self, study: Study) -> Results:
        columns = {"Shift of its map": "shift", "Speed": "speed", "Distance to the prey": "gap"}
        groups = {
            heading: {v: study.mean("company", column, company=k) for k, v in _COMPANY.items()}
            for heading, column in columns.items()
        }
        shifts = groups["Shift of its map"]
        yield Hypothesis(
            "4.1", "Beside its clones, a predator goes to other places than in its own team.",
            "shift of its map (0 to 1), beside clones minus in its own team on other starts",
            shifts["Its clones"] - shifts["Its own team"],
        )  # fmt: skip
        yield Hypothesis(
            "4.1", "Scripted teammates change where it goes more than its clones do.",
            "shift of its map, beside Chasers or Interceptors minus beside clones",
            (shifts["Chasers"] + shifts["Interceptors"]) / 2 - shifts["Its clones"],
        )  # fmt: skip
        yield Breakdown(
            "company", "A trained predator in other company",
            "The shift is the total variation distance from its map of the arena in its own team, "
            "so the first row's is what chance gives.", study.scores, groups,
        ).table("Beside")  # fmt: skip


class EpisodeLength(Topic):
    title = "Behaviour"
    tables: ClassVar = {"episode_length": {"steps": int, "overlap": float}}

    def measure(self, subject: Subject) -> Rows:
        """Sets of short episodes have as many steps as one long episode."""
        agents, longest = subject.task.predators, min(subject.survey.steps, RECORDED_STEPS)
        total, rows = longest * min(subject.survey.episodes, _TIMES_AS_LONG), []
        lengths = sorted({total, longest, min(subject.model.task.max_cycles, longest)})[::-1]
        maps = {}
        for draw, steps in enumerate(lengths):
            each = total // steps
            recording = subject.record(subject.match(agents), _LONG_EPISODES * each, steps, draw)
            if not recording.played.all():  # Where a capture ends them, there are no long ones.
                return {"episode_length": []}
            sets = [slice(n * each, (n + 1) * each) for n in range(_LONG_EPISODES)]
            maps[steps] = [[coarse_map(recording, agent, s) for agent in agents] for s in sets]
            pairs = product(maps[total], maps[steps]) if draw else combinations(maps[total], 2)
            apart = [separation(both) for pair in pairs for both in zip(*pair, strict=True)]
            rows.append((steps, 1 - np.mean(apart)))
        return {"episode_length": rows}

    def results(self, study: Study) -> Results:
        lengths = sorted(set(study.tables["episode_length"]["steps"]), reverse=True)
        if len(lengths) < 2:
            return
        long, *short = (study.mean("episode_length", "overlap", steps=n) for n in lengths)
        overlaps = {f"Another of {lengths[0]:,} steps": long}
        for steps, overlap in zip(lengths[1:], short, strict=True):
            overlaps[f"{lengths[0] // steps:,} of {steps:,} steps"] = overlap
            yield Hypothesis(
                "4.1", f"One long episode covers the same ground as many of {steps:,} steps.",
                f"overlap of their maps as a share of two long episodes' (above {_SAME_GROUND} "
                "counts as the same)", overlap / long, threshold=_SAME_GROUND,
            )  # fmt: skip
        yield Breakdown(
            "episode_length", "One long episode against many short ones",
            "The overlap of a predator's maps of the arena, from 0 to 1. The first row's falls "
            "short of 1 by chance, and by whatever a long episode keeps of its start.",
            study.scores, {"Overlap with one long episode": overlaps},
        ).table("Episodes")  # fmt: skip
