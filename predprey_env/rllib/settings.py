"""Which of RLlib's settings our algorithms obey. Any other must keep its default."""

from collections.abc import Mapping
from typing import Any

from predprey_env.base.errors import InputError

SUPPORTED = frozenset(
    """
    env env_config disable_env_checking seed explore
    env_runner_cls num_env_runners num_envs_per_env_runner num_cpus_per_env_runner
    custom_resources_per_env_runner validate_env_runners_after_construction
    placement_strategy num_cpus_for_main_process custom_resources_for_main_process
    num_learners num_gpus_per_learner num_cpus_per_learner custom_resources_per_learner
    local_gpu_idx _learner_class
    policies policy_mapping_fn policies_to_train _rl_module_spec _model_config
    callbacks_class callbacks_on_algorithm_init callbacks_on_env_runners_recreated
    callbacks_on_checkpoint_loaded callbacks_on_environment_created callbacks_on_episode_created
    callbacks_on_episode_start callbacks_on_episode_step callbacks_on_episode_end
    callbacks_on_sample_end callbacks_on_evaluate_start callbacks_on_evaluate_end
    callbacks_on_train_result
    evaluation_interval evaluation_duration evaluation_config evaluation_num_env_runners
    evaluation_unhealthy_workers_timeout_s custom_evaluation_function
    min_time_s_per_iteration min_train_timesteps_per_iteration min_sample_timesteps_per_iteration
    stats_cls_lookup log_level log_sys_usage
    restart_failed_env_runners ignore_env_runner_failures max_num_env_runner_restarts
    delay_between_env_runner_restarts_s num_consecutive_env_runner_failures_tolerance
    env_runner_health_probe_timeout_s env_runner_restore_timeout_s
    """.split()  # noqa: SIM905
)
# RLlib or the algorithm fills these in.
_DERIVED = frozenset({
    "class", "algo_class", "_is_frozen", "_is_atari", "simple_optimizer", "in_evaluation",
    "_per_module_overrides", "_prior_exploration_config", "agent_order", "policy_seats",
    "_whole_seed",
})  # fmt: skip
_DERIVED_IN_EVALUATION = frozenset({"rollout_fragment_length"})

_WRAP = "change the env instead, with a Scenario or a wrapper"
_ROUND = "a round is num_envs_per_env_runner whole episodes on each runner"
_ADVICE = {
    "_env_to_module_connector": _WRAP,
    "_module_to_env_connector": _WRAP,
    "_learner_connector": _WRAP,
    "clip_rewards": _WRAP,
    "observation_filter": _WRAP,
    "batch_mode": _ROUND,
    "rollout_fragment_length": _ROUND,
    "train_batch_size": f"{_ROUND}, and minibatch_size is an update's",
    "_train_batch_size_per_learner": f"{_ROUND}, and minibatch_size is an update's",
    "num_epochs": "set steps_per_update, or use MAPPO",
    "minibatch_size": "set train_batch_size, or use MAPPO",
    "model": "set training(hidden_widths=...), or give an rl_module_spec",
    "optimizer": "it is always Adam; set lr, actor_lr and grad_clip",
    "evaluation_duration_unit": "count evaluation_duration in episodes",
    "evaluation_parallel_to_training": "evaluation takes little time, so let it take turns",
    "metrics_num_episodes_for_smoothing": "metrics cover exactly their iteration",
    "algorithm_config_overrides_per_module": "a module's own model_config can set its actor",
}


def unsupported(values: Mapping[str, Any], defaults: Mapping[str, Any], own: set[str]) -> list[str]:
    """The settings that differ from their defaults, though nothing would heed them."""
    heeded = SUPPORTED | own | _DERIVED
    heeded |= _DERIVED_IN_EVALUATION if values.get("in_evaluation") else frozenset()
    return [
        key
        for key, value in values.items()
        if key not in heeded
        and not key.startswith("__")
        and (key not in defaults or not (value is defaults[key] or value == defaults[key]))
    ]


def refusal(algorithm: str, key: str, value: Any) -> InputError:
    advice = _ADVICE.get(key, "leave it at its default; docs/rllib.md lists what is supported")
    return InputError(f"{algorithm} does not support {key.strip('_')}={value!r:.60}; {advice}")
