"""Comparing methods on a set of questions."""
