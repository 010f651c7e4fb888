"""What several kinds of report take from their run folder."""

import json
from collections.abc import Mapping
from typing import Any

from predprey_env.analysis.paper import TRAINED, clone_teams, paper_teams, team_label
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import per_model
from predprey_env.analysis.teams import with_agents_of
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.stored_tables import damage
from predprey_env.report.replays import REPLAYS_FILE, replay_of
from predprey_env.store.run_folder import RunFolder

PAPER = (
    "Fernandez et al., Emergent Heterogeneous Strategies from Homogeneous Capabilities in "
    "Multi-Agent Systems"
)


def stored_replays(folder: RunFolder) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.read(REPLAYS_FILE))) if folder.exists(REPLAYS_FILE) else {}
    except (ValueError, TypeError) as error:
        raise damage(folder, REPLAYS_FILE, error) from None


def team_replays(folder: RunFolder, file: str, scores: Scores, trial: Trial) -> dict[str, Any]:
    """The trained team and the best clones of the first model, which is stored as `file`."""
    task = scores.task
    if task.lacks_scenario or not folder.exists(file):
        return stored_replays(folder)
    model, options = folder.model(file), task.model_dump(exclude={"max_cycles"})
    clones = sorted(clone_teams(task), key=lambda team: -per_model(scores.mean(team))[0])
    replays = {
        f"{scores.models[0]}: {team_label(team)}": replay_of(
            with_agents_of(model, paper_teams(task)[team]), model, trial, **options
        )
        for team in [TRAINED, *clones[:1]]
    }
    if task.scenario:  # For a later `report`, which never loads a user's code by itself.
        folder.write(REPLAYS_FILE, json.dumps(replays).encode())
    return replays


def compare_with_paper(
    is_paper_task: bool, is_paper_recipe: bool, trial: Trial
) -> tuple[bool, list[str]]:
    """Whether the paper's figures may stand beside ours, and the caveats to state."""
    if not is_paper_task or trial.steps != Trial().steps:
        differs = "task" if not is_paper_task else "length of an evaluation episode"
        return False, [f"The {differs} is not the paper's, so its figures are not comparable."]
    caveats = []
    if not is_paper_recipe:
        caveats.append("The training recipe is not the paper's, so expect other figures than its.")
    if trial.deterministic:
        caveats.append("The policies acted without their noise, unlike the paper's.")
    return True, caveats


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in values.items())


def provenance(folder: RunFolder, details: dict[str, str]) -> dict[str, str]:
    record = folder.record
    return {
        "Command": f"predprey {record['command']}",
        "Started": str(record["created"]),
        **details,
        "Versions": ", ".join(f"{name} {version}" for name, version in record["versions"].items()),
    }
