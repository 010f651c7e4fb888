"""Defaults that a function and its command share. They live here so that `--help` stays quick."""

PRESET = "paper"
RESPONSE_PRESET = "response"
MODELS = 2
SHOWN_MODEL = "model_1"

EPISODES, STEPS = 1000, 1000
RECORD_EPISODES = 100
WATCH_EPISODES, WATCH_STEPS = 1, 200
PLAY_EPISODES, PLAY_STEPS = 3, 300
