from hypothesis import settings

# Property-based tests give the same verdict on every run, however slow the machine.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
