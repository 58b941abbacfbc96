"""Training: the FocusGUI adapter and the goal tagger."""
