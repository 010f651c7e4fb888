"""Who acts: scripted policies, trained actors, users' own, and the names for them."""
