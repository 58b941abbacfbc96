"""An Android agent that watches, listens and acts on cue."""
