"""The commands that compose the layers below: train, reproduce, study and report."""
