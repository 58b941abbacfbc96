"""The model-written text that training data and tasks are made from."""
