"""What both kinds of report read from their run folder."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from predprey_env.analysis.scores import Scores
from predprey_env.base.errors import InputError
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.study_models import stored_model
from predprey_env.report.replays import replay_data
from predprey_env.store.run_folder import RunFolder


def read_table(folder: RunFolder, name: str, columns: Sequence[str]) -> pd.DataFrame:
    """A stored table, which must have these columns."""
    if not folder.exists(name):
        raise InputError(
            f"{folder.location} has no {name} yet; run `predprey {folder.record['command']}` "
            "on it again to finish"
        )
    try:
        table = pd.read_csv(io.BytesIO(folder.read(name)))
        table[list(columns)]
    except (ValueError, KeyError) as error:
        raise InputError(f"{name} in {folder.location} is damaged: {error}") from None
    return table


def read_replays(folder: RunFolder, name: str, scores: Scores, trial: Trial) -> dict[str, Any]:
    """Replays of the first model, stored as `name`. A folder with only the tables has none."""
    if not folder.exists(name):
        return {}
    return replay_data(stored_model(folder.storage, name), scores, trial)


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
