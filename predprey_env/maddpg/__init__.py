"""MADDPG (Lowe et al. 2017): networks, losses and replay, in plain torch."""
