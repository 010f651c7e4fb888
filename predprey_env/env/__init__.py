"""The pursuit task: its options, physics, scenarios and interfaces."""

ENV_ID = "predprey/pursuit-v0"
