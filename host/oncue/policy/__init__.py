"""From an observation to an action."""
