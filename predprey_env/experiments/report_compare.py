"""The reports of `compare` and `exploit` folders."""

from collections.abc import Sequence

import pandas as pd

from predprey_env.analysis.conditions import MARGIN
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report_inputs import count, listing, provenance, stored_replays
from predprey_env.experiments.stored_tables import damage, read_table
from predprey_env.report import conditions
from predprey_env.report.curves import curve_charts
from predprey_env.report.document import Report, Section
from predprey_env.report.marl_eval import marl_eval
from predprey_env.store.run_folder import RunFolder

# For each stored table, the columns that tell a model's rows apart, then those with its results.
_TABLES: dict[str, tuple[dict[str, type], list[str]]] = {
    "scores": ({"side": str, "opponent": str, "actions": str}, ["hits"]),
    "cross_play": ({"prey_condition": str, "prey_seed": str, "actions": str}, ["hits"]),
    "curves": ({"side": str, "opponent": str, "steps": int}, ["seconds", "hits"]),
    "exploits": ({"side": str}, ["own_hits", "own_hits_error", "hits", "hits_error"]),
}


def _read(folder: RunFolder, name: str) -> pd.DataFrame:
    """The table, with its rows in the order of the config's cells."""
    keys, results = _TABLES[name]
    keys = {"group": str, "condition": str, "seed": str} | keys
    file = f"{name}.csv"
    table = read_table(folder, file, keys | dict.fromkeys(results, float))
    cells = [(cell["group"], cell["condition"]) for cell in folder.record["settings"]["cells"]]
    places = pd.MultiIndex.from_tuples(cells).get_indexer(
        table.set_index(["group", "condition"]).index
    )
    for wrong, problem in (
        (table.duplicated(list(keys)), "repeats another"),
        (places < 0, "is of a condition that the run does not have"),
        (table["hits"].isna() & (name != "curves"), "has no hits"),
    ):
        if wrong.any():
            raise damage(folder, file, f"line {table.index[wrong][0] + 2} {problem}")
    return table.iloc[places.argsort(kind="stable")]


def _report(
    folder: RunFolder,
    title: str,
    summary: str,
    sections: Sequence[Section],
    files: dict[str, bytes],
) -> Report:
    settings = folder.record["settings"]
    trial = Trial.parse(settings["evaluation"])
    details = {
        conditions.cell_label(cell["group"], cell["condition"]): "\n".join(
            listing(cell[part]) for part in ("task", "training") if cell.get(part)
        )
        for cell in settings["cells"]
    }
    return Report(
        title=title,
        summary=f"{summary} Each match had {count(trial.episodes, 'episode')} of "
        f"{count(trial.steps, 'step')}.",
        caveats=settings.get("notes", []),
        findings=[],
        sections=[section for section in sections if section.items],
        provenance=provenance(folder, {"Evaluation": listing(settings["evaluation"])} | details),
        replays=stored_replays(folder),
        files=files,
    )


def comparison_report(folder: RunFolder) -> Report:
    settings = folder.record["settings"]
    scores, cross_play, curves, exploits = (_read(folder, name) for name in _TABLES)
    if scores.empty:
        raise damage(folder, "scores.csv", "it has no rows")
    met = scores.groupby(["group", "side", "condition", "seed"]).size()
    for _, side, condition, seed in met.index[
        met < met.groupby(["group", "side"]).transform("max")
    ]:
        raise damage(
            folder, "scores.csv", f"it lacks rows for the {side} of {condition}, seed {seed}"
        )
    # Each is one family of tests, by the ending of its files' names and of its titles.
    families = {
        (
            f"_{actions}".replace(" ", "_") * bool(index),
            f", actions {actions}" * (scores["actions"].nunique() > 1),
        ): rows
        for index, (actions, rows) in enumerate(scores.groupby("actions", sort=False))
    }
    first = next(iter(families.values()))
    if len(exploits):
        families["_exploited", ", against best responses"] = exploits
    margin, cells = settings.get("margin") or MARGIN, settings["cells"]
    each = [conditions.Standing(*names, rows) for names, rows in families.items()]
    sections = [
        Section("Verdicts", [table for s in each for table in (*s.pairs(margin), s.table())]),
        Section("Final scores", [*(s.chart() for s in each), conditions.by_opponent(scores)]),
        Section("Learning", list(curve_charts(curves))),
        Section("Sweeps", [s.sweep(key, cells) for s in each for key in settings["sweep"]]),
        Section("Cross-play", list(conditions.cross_play(cross_play))),
    ]
    files = {
        "tables/scores.csv": folder.read("scores.csv"),
        "marl_eval.json": marl_eval(first, curves),
    }
    models = len(scores.groupby(["group", "condition", "seed"]))
    summary = f"A comparison of {count(len(cells), 'condition')}, with {count(models, 'model')}."
    return _report(folder, "Which condition does best?", summary, sections, files)


def exploit_report(folder: RunFolder) -> Report:
    name = folder.record["settings"]["cells"][0]["condition"]
    curves = _read(folder, "curves").assign(condition=f"the best response to {name}")
    sections = [
        Section("Best responses", [conditions.exploit_table(_read(folder, "exploits"))]),
        Section("How the responses learned", list(curve_charts(curves))),
    ]
    summary = "A best response was trained against each of its sides."
    return _report(folder, f"How exploitable is {name}?", summary, sections, {})
