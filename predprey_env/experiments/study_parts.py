"""The parts of a study. Each needs nothing but its arguments, so it can run on any machine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from predprey_env.analysis.matches import Match, Played, play, side_by_side
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import scripted_matches
from predprey_env.base.code import digest
from predprey_env.base.errors import InputError
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.lineup import Lineup
from predprey_env.policies.model import MODEL_FILE
from predprey_env.report.export import to_csv
from predprey_env.report.topic import Topic
from predprey_env.report.topics import TOPICS

SCRIPTED_PART = "parts/scripted"
MATCH_TABLES = ("episodes", "timing", "teams")
Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Part:
    folder: str
    tables: Sequence[str]
    measure: Callable[[], Tables]

    @property
    def files(self) -> list[str]:
        return [f"{self.folder}/{table}.csv" for table in self.tables]


def model_folder(index: int) -> str:
    """By number, because a model's name may be any path."""
    return f"parts/{index + 1}"


REPLAYED_MODEL = f"{model_folder(0)}/{MODEL_FILE}"


def run_part(part: Part) -> dict[str, tuple[bytes, int]]:
    """Each file's content, and its number of rows."""
    tables = part.measure()
    return {
        file: (to_csv(tables[name]).encode(), len(tables[name]))
        for name, file in zip(part.tables, part.files, strict=True)
    }


def _episodes(played: Mapping[str, Played]) -> pd.DataFrame:
    joined = pd.concat({team: each.episodes for team, each in played.items()}, names=["team"])
    return joined.reset_index("team")


def _line_up(match: Match, subject: Subject) -> Lineup:
    return subject.survey.line_up(match.predators, match.prey, subject.options)


def _play(topics: Sequence[Topic], subject: Subject, trial: Trial) -> Tables:
    matches = {team: m for topic in topics for team, m in topic.matches(subject).items()}
    timed = {team for topic in topics if topic.whole for team in topic.matches(subject)}
    lineups = {team: _line_up(match, subject) for team, match in matches.items()}

    def play_team(team: str) -> Played:
        return play(matches[team], trial if team in timed else subject.survey, 1, **subject.options)

    is_safe = all(policy.thread_safe for each in lineups.values() for policy in each.policies)
    played = side_by_side(play_team, {team: team for team in matches}, None if is_safe else 1)
    timing = [
        (team, step, hits / trial.episodes)
        for team in filter(timed.__contains__, matches)
        for step, hits in enumerate(played[team].hits_by_step.tolist(), 1)
    ]
    seats = subject.task.num_predators
    names = {team: [policy.name for policy in each.policies] for team, each in lineups.items()}
    teams = [(team, ", ".join(n[:seats]), ", ".join(n[seats:])) for team, n in names.items()]
    return {
        "episodes": _episodes(played),
        "timing": pd.DataFrame(timing, columns=["team", "step", "hits"]),
        "teams": pd.DataFrame(teams, columns=["team", "predators", "prey"]),
    }


def _play_scripted(subject: Subject) -> Tables:
    matches = scripted_matches(subject.task).items()
    played = {name: play(match, subject.survey, **subject.options) for name, match in matches}
    return {"episodes": _episodes(played)}


def _rows_of(subject: Subject, topic: Topic) -> Tables:
    rows = topic.measure(subject)
    tables = {}
    for name in {*rows, *topic.tables}:
        columns = list(topic.tables.get(name, ()))
        if name not in rows or not columns or any(len(row) != len(columns) for row in rows[name]):
            raise InputError(f"{type(topic).__name__}.measure does not fit its tables at {name!r}")
        tables[name] = pd.DataFrame(list(rows[name]), columns=columns)
    return tables


def _measure(topics: Sequence[Topic], subject: Subject) -> Tables:
    subject = replace(subject)  # A copy, so that its recordings go when this part is done.
    if topics is TOPICS:
        _ = subject.recordings  # Now, or each of the threads would make its own.
    measured = side_by_side(partial(_rows_of, subject), {type(t).__name__: t for t in topics})
    return {name: table for tables in measured.values() for name, table in tables.items()}


def register(topics: Sequence[Topic], subjects: Sequence[Subject]) -> dict[str, dict[str, Any]]:
    """Check that all can be played, and give each of a user's topics a folder by its content."""
    teams = {team: m for topic in TOPICS for team, m in topic.matches(subjects[0]).items()}
    for match in teams.values():
        _line_up(match, subjects[0])
    taken = {*teams, *MATCH_TABLES, "scripted", *(name for t in TOPICS for name in t.tables)}
    entries = {}
    for topic in topics:
        title, matches = type(topic).__name__, [topic.matches(subject) for subject in subjects]
        if len({frozenset(each) for each in matches}) > 1:
            raise InputError(f"{title}.matches must name the same teams for every model")
        for name in *matches[0], *topic.tables:
            if name in taken or not (name in matches[0] or name.isidentifier()):
                raise InputError(f"{title} cannot use the name {name!r}: it is taken, or no word")
            taken.add(name)
        seats = [
            fingerprint(policy)
            for subject, own in zip(subjects, matches, strict=True)
            for match in own.values()
            for policy in _line_up(match, subject).policies
        ]
        code = fingerprint(topic)
        folder = f"{title}-{digest(code, *seats)}"
        entries[title] = {"code": code, "folder": folder, "plays": bool(matches[0])}
    return entries


def plan(
    subjects: Sequence[Subject], trial: Trial, own_topics: Mapping[str, Topic]
) -> Iterator[Part]:
    """`own_topics` are a user's, by their folders. Topics that are `whole` play `trial`."""
    yield Part(SCRIPTED_PART, ["episodes"], partial(_play_scripted, subjects[0]))
    groups = {"": TOPICS} | {f"/{folder}": (topic,) for folder, topic in own_topics.items()}
    for (within, topics), subject in product(groups.items(), subjects):
        folder = model_folder(subject.ring[0]) + within
        if any(topic.matches(subject) for topic in topics):
            yield Part(folder, MATCH_TABLES, partial(_play, topics, subject, trial))
        if tables := [name for topic in topics for name in topic.tables]:
            yield Part(folder, tables, partial(_measure, topics, subject))
