"""A quick, seeded part of fuzzing.py."""

import pytest
from fuzzing import PARSERS, read_damaged, seeds_of


@pytest.mark.parametrize("parser", PARSERS)
def test_a_damaged_file_is_read_or_refused_with_a_reason(parser, tmp_path):
    seeds = seeds_of(parser)
    outcomes = [read_damaged(seeds, number, tmp_path) for number in range(150)]
    assert sum(map(bool, outcomes)) > 15  # or the damage would test only the first checks
