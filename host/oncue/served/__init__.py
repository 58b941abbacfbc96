"""A model on an OpenAI-compatible server, with our senses, guard and recording."""
