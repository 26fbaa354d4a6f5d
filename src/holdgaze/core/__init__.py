"""The records, settings, errors and text helpers that every other package uses."""
