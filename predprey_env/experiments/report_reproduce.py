"""The report of a `reproduce` folder."""

from predprey_env.analysis.claims import judge
from predprey_env.analysis.paper_claims import paper_hypotheses
from predprey_env.analysis.scores import Scores
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report_inputs import (
    compare_with_paper,
    count,
    listing,
    provenance,
    read_replays,
    read_table,
)
from predprey_env.policies.model import MODEL_FILE
from predprey_env.report.document import Findings, Report
from predprey_env.report.paper_results import paper_section
from predprey_env.store.run_folder import RunFolder


def reproduction_report(folder: RunFolder) -> Report:
    settings = folder.record["settings"]
    config = settings["config"]
    trial = Trial.parse(config["evaluation"])
    episodes = read_table(folder, "episodes.csv", ["model", "team", "episode", "hits"])
    scores = Scores(episodes, Task.parse(config["task"]))
    comparable, caveats = compare_with_paper(
        settings["is_paper_task"], settings["is_paper_recipe"], trial
    )
    details = {"Seeds": ", ".join(map(str, settings["seeds"]))}
    details |= {part.title(): listing(config[part]) for part in ("task", "training", "evaluation")}
    return Report(
        title="Do trained predators beat their own clones?",
        summary=f"A reproduction with {count(len(scores.models), 'trained model')}. Each team "
        f"played {count(trial.episodes, 'episode')} of {count(trial.steps, 'step')}.",
        caveats=caveats,
        findings=[Findings("claims", "The paper's claims", judge(paper_hypotheses(scores)))],
        sections=[paper_section(scores, comparable)],
        provenance=provenance(folder, details),
        replays=read_replays(folder, f"model_1/{MODEL_FILE}", scores, trial),
    )
