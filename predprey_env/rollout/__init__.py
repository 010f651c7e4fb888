"""Who sits where, the loop that plays episodes, and what it leaves."""
