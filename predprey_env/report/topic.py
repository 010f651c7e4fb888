"""What a study is made of. A topic says what to play and measure, and what follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import isabstract
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array, Shared
from predprey_env.analysis.subject import Subject
from predprey_env.base.code import import_code
from predprey_env.base.errors import InputError
from predprey_env.report.document import Chart, Table

# Each column of a stored table, and whether it holds str, int or float.
Columns = Mapping[str, type]
Rows = Mapping[str, Sequence[Sequence[Any]]]
Results = Iterable[Hypothesis | Table | Chart]


@dataclass(frozen=True)
class Study:
    """Everything that was stored, of all models."""

    # Every team on the survey's episodes, and those of the topics that are `whole` on all.
    scores: Scores
    whole: Scores
    # Whether the paper's figures measure the same thing as ours.
    beside_paper: bool = False
    # By name, each with a `model` column besides its own.
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # Every `Subject.ring`.
    ring: Array = field(default_factory=lambda: np.empty((0, 0), int))
    # For each guest, which models it trained against. None if that was not recorded.
    met: Mapping[str, Array | None] = field(default_factory=dict)

    def mean(self, table: str, column: str, **where: Any) -> Array:
        """Each model's mean of a column, over the rows that have these values, or one of these."""
        rows = self.tables[table]
        for key, wanted in where.items():
            rows = rows[rows[key].isin(np.atleast_1d(wanted))]
        return rows.groupby("model")[column].mean().reindex(self.scores.models).to_numpy(float)

    @property
    def has_strangers(self) -> bool:
        return len(self.scores.models) > self.scores.task.num_predators

    def with_strangers(self, values: Array) -> Shared:
        """A measure in which each model's `Subject.strangers` took part."""
        members = self.ring[:, : 1 + self.scores.task.num_predators]
        return Shared.of_matches(values, members, len(values))


class Topic(ABC):
    """Override `results`, and `matches` or `measure` for what it needs beyond the other topics'."""

    # The heading of its section in the report. Without one, it is the name of the class.
    title: ClassVar[str] = ""
    # Whether its matches get all episodes, with the timing of their hits, or only the survey's.
    whole: ClassVar[bool] = False
    # What `measure` returns.
    tables: ClassVar[Mapping[str, Columns]] = {}

    def matches(self, subject: Subject) -> Mapping[str, Match]:
        """What to play for one model, by the names of the teams in `Study.scores`."""
        return {}

    def measure(self, subject: Subject) -> Rows:
        """One model's rows for each of `tables`."""
        return {}

    @abstractmethod
    def results(self, study: Study) -> Results:
        """The hypotheses to judge, and the tables and charts to show."""


def read_topics(sources: Any) -> list[Topic]:
    """Users' topics, each given as an instance, a class, or `file.py:Name`."""
    topics: dict[str, Topic] = {}
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        source = import_code(source, "topic") if isinstance(source, str) else source
        kind = source if isinstance(source, type) else type(source)
        if not issubclass(kind, Topic) or isabstract(kind):
            raise InputError(
                f"a topic must subclass Topic and define `results`, got {source!r:.80}"
            )
        for name, columns in kind.tables.items():
            if not isinstance(columns, Mapping) or {*columns.values()} - {str, int, float}:
                raise InputError(f"the table {name!r} must map its columns to str, int or float")
        if kind.__name__.lower() in topics:
            raise InputError(f"two topics are called {kind.__name__}; give each a class of its own")
        topics[kind.__name__.lower()] = kind() if source is kind else source
    return list(topics.values())
