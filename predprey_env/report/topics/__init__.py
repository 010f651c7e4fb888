"""The topics of every study, a module for each."""

from predprey_env.report.topics.coupling import Coupling
from predprey_env.report.topics.cross_play import CrossPlay
from predprey_env.report.topics.movement import Company, EpisodeLength
from predprey_env.report.topics.opponents import ScriptedPlayers, Strong, Switchers
from predprey_env.report.topics.paper import Paper
from predprey_env.report.topics.places import Places
from predprey_env.report.topics.pushes import Pushes
from predprey_env.report.topics.teammates import Teammates
from predprey_env.report.topics.teams import Teams
from predprey_env.report.topics.timing import Timing

TOPICS = (
    Paper(), Teams(), CrossPlay(), Teammates(), ScriptedPlayers(), Switchers(), Strong(), Timing(),
    Places(), Company(), EpisodeLength(), Pushes(), Coupling(),
)  # fmt: skip
