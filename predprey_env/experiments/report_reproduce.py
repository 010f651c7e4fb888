"""The report of a `reproduce` folder."""

from predprey_env.analysis.paper import paper_teams
from predprey_env.analysis.scores import Scores
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report_inputs import (
    PAPER,
    compare_with_paper,
    count,
    listing,
    provenance,
    team_replays,
)
from predprey_env.experiments.stored_tables import read_table, require_each_once
from predprey_env.policies.model import MODEL_FILE
from predprey_env.report.document import Findings, Report, Section
from predprey_env.report.topic import Study
from predprey_env.report.topics.paper import Paper
from predprey_env.store.run_folder import RunFolder


def reproduction_report(folder: RunFolder, task: Task | None) -> Report:
    settings = folder.record["settings"]
    config = settings["config"]
    task, trial = task or Task.stored(config["task"]), Trial.parse(config["evaluation"])
    models = [f"model_{seed + 1}" for seed in settings["seeds"]]
    columns = {"model": str, "team": str, "episode": int, "hits": int}
    episodes = read_table(folder, "episodes.csv", columns)
    keys = {"model": models, "team": paper_teams(task), "episode": range(trial.episodes)}
    require_each_once(folder, "episodes.csv", episodes, **keys)
    scores = Scores(episodes.set_index("model").loc[models].reset_index(), task)
    comparable, caveats = compare_with_paper(
        settings["is_paper_task"], settings["is_paper_recipe"], trial
    )
    results = list(Paper().results(Study(scores, scores, comparable)))
    details = {"Paper": PAPER, "Seeds": ", ".join(map(str, settings["seeds"]))}
    details |= {part.title(): listing(config[part]) for part in ("task", "training", "evaluation")}
    return Report(
        title="Do trained predators beat their own clones?",
        summary=f"A reproduction with {count(len(scores.models), 'trained model')}. Each team "
        f"played {count(trial.episodes, 'episode')} of {count(trial.steps, 'step')}.",
        caveats=caveats,
        findings=[Findings.of("claims", "The paper's claims", results)],
        sections=[Section.of(Paper.title, results)],
        provenance=provenance(folder, details),
        replays=team_replays(folder, f"{models[0]}/{MODEL_FILE}", scores, trial),
    )
