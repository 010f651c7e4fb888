"""A team and a prey in, a table of episodes out."""
