"""Every model that holdgaze runs. Nothing outside this package knows a model family."""
