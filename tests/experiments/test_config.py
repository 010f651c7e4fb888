import pytest

from predprey_env.base.errors import InputError
from predprey_env.experiments.config import Experiment, Resources, load_experiment, presets
from predprey_env.experiments.schedule import read_schedule
from predprey_env.rllib.mapping import Episode


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "my config: été.toml"
        path.write_bytes(text.encode(encoding))
        return load_experiment(path)

    return load


@pytest.mark.parametrize("name", presets())
def test_every_preset_loads_and_seats_its_matches(name):
    assert read_schedule(load_experiment(name)).learners


def test_the_paper_preset_is_the_papers():
    paper = load_experiment(" Paper")
    assert paper.training.model_dump() == {
        "hidden_widths": (64, 64), "centralized_critic": True, "action_head": "gumbel",
        "action_noise": 1, "deterministic_inference": False, "gamma": 0.95, "n_step": 1,
        "target_noise": 0, "lr": 0.01, "actor_lr": None, "grad_clip": 0.5, "tau": 0.01,
        "logit_penalty": 0.001, "train_batch_size": 1024, "replay_capacity": 1_000_000,
        "num_steps_sampled_before_learning_starts": 25_600, "steps_per_update": 100,
        "episodes": 100_000, "parallel_episodes": 40, "switch_between": (),
        "algorithm": "maddpg", "critic": None, "agent_id": False, "grad_clip_by": "norm",
        "twin_q": False, "policy_delay": 1, "target_smoothing": 0, "target_smoothing_clip": 0.5,
        "start_from": None, "critic_warmup": 1000, "start_lr_scale": 0.01, "start_anchor": 10,
    }  # fmt: skip
    assert (paper.task.max_cycles, paper.evaluation.episodes, paper.evaluation.steps) == (
        25,
        1000,
        1000,
    )
    assert paper.is_paper_task
    assert paper.is_paper_recipe


def test_a_file_as_people_save_it_equals_a_clean_one(load):
    clean = load('[training]\nepisodes = 1000000\naction_head = "tanh"\n')
    typed = '\ufeff[ Training ]\r\n  Episodes = 1e6  \r\naction-head = " TANH"\r\n'
    assert load(typed) == clean
    assert clean.training.episodes == 1_000_000
    assert not clean.is_paper_recipe


def test_a_file_may_extend_a_preset(load):
    experiment = load('extends = "Smoke"\n[evaluation]\nsteps = 7\n[task]\nprey_max_speed = 1\n')
    assert (experiment.evaluation.episodes, experiment.evaluation.steps) == (50, 7)
    assert not experiment.is_paper_task


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\ngama = 0.9", "training: unknown option 'gama'; did you mean 'gamma'"),
        ("[traning]\ngamma = 0.9", "did you mean 'training'"),
        ("gamma = 0.9", r"'gamma' belongs under \[training\]"),
        ("[task]\nepisodes = 9", r"belongs under \[training\] or \[evaluation\]"),
        ('[training]\nepisodes = "many"', "training.episodes: should be a valid integer"),
        ("[training]\nepisodes = 2.5", "training.episodes: should be a valid integer"),
        ("[training]\nepisodes = true", "training.episodes: should be a valid integer"),
        ("[training]\nepisodes = -4", "training.episodes: should be greater than or equal to 1"),
        ("[task]\ndt = nan", "task.dt: should be a finite number"),
        ("[training]\nlr = inf", "training.lr: should be a positive number"),
        ("[training]\ntau = 0.1\nTau = 0.2", "'tau' is set twice"),
        ("[training\n", "line 1"),
        ("task = 3", "task: should be a valid dictionary"),
        ('extends = "smok"', "did you mean 'smoke'"),
        ("[training]\nepisodes = 1000", "end before the actors learn anything.* 25,600"),
        ('[training]\nepisodes = 2000\nstart_from = "strong"', "lower critic_warmup from 1,000"),
        ("[training]\nclip_param = 0.1", "'clip_param' is an option of mappo, but algorithm is"),
        ('[training]\nalgorithm = " MAPPO"\ntau = 0.1', "'tau' is an option of maddpg"),
        ('[training]\nalgorithm = "ppo"', "did you mean 'mappo'"),
        ('[training]\ncritic = "os:getcwd"', "critic: should be a torch module's class"),
        ("[resources]\nenv_runners = 3", "multiple of env_runners"),
        ('[training]\nswitch_between = ["evader"]', "cannot switch to 'evader'"),
    ],
)
def test_a_wrong_config_names_its_fault(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_other_encodings_and_missing_files_are_named(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load("[training]", "utf-16")
    with pytest.raises(InputError, match="no preset or file 'papr'; did you mean 'paper'"):
        load_experiment("papr")


def test_resources_are_no_part_of_a_runs_identity(load):
    assert load("[resources]\nthreads = 3").identity() == Experiment().identity()


def test_matches_take_turns_by_episode(load):
    schedule = read_schedule(
        load(
            '[[matches]]\npredators = "Shared, shared ,CHASER"\n'
            '[[matches]]\npredators = "model_2"\n'
        )
    )
    seats = [schedule("predator_1", Episode(index)) for index in (0, 38, 1, 80)]
    assert seats == ["shared_predator", "shared_predator", "match_1_predator_1", "shared_predator"]
    assert schedule.fixed["match_0_predator_2"] == "chaser"
    assert schedule.learners == ["predator_0", "predator_1", "prey_0"]
    assert list(schedule.inputs()) == [f"match_1_predator_{seat}" for seat in range(3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[matches]]\npredators = "learner,chaser"', "3 predator seat.*fills 2"),
        ('[[matches]]\nprey = "evadr"', "did you mean 'evader'"),
        ('[[matches]]\nprey = "chaser"', "cannot take a prey's seat"),
        ('[[matches]]\npredators = "model_1"\nprey = "evader"', "nobody learns in match 1"),
        ('[task]\nnum_obstacles = 1\n[[matches]]\nprey = "model_1"', "num_obstacles=0"),
        ('[training]\nswitch_between = ["chaser"]', "only predators learn"),
        ('[training]\nstart_from = "chaser"', "must be a model or MODEL:AGENT"),
        ('[training]\nstart_from = "switcher"', "needs switch_between"),
        ('[training]\nstart_from = "strong:prey_0"', "cannot take a predator's seat"),
        ('[training]\nstart_from = "strong"\naction_head = "tanh"', "start from has 'disc'"),
        ('[training]\nstart_from = "strong"\n[[matches]]\npredators = "shared"', "that differ"),
        ('[curves]\nprey = ["chaser"]', "cannot take a prey's seat"),
        ('[curves]\nprey = ["evader", "Evader"]', "two fixed opponents are named 'evader'"),
        ('[[matches]]\nprey = "shared"\n[[matches]]', "prey_0 learns both alone and shared"),
    ],
)
def test_wrong_matches_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        read_schedule(load(text))


def test_slow_saves_are_spaced_out_unless_the_user_chose_the_interval():
    assert [Resources().seconds_until_checkpoint(took) for took in (0, 0.1, 2)] == [15, 15, 80]
    assert Resources(checkpoint_seconds=0).seconds_until_checkpoint(2) == 0
