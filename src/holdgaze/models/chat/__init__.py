"""Chat models: one protocol, and each engine or server behind it."""
