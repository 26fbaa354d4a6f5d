"""Finding passages for a question and its pictures."""
