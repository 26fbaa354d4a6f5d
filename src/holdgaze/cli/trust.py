"""`questions` and `calibrate`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from holdgaze.cli.options import BaseUrlOption, IndexOption, JsonOption, ModelOption
from holdgaze.cli.terminal import counted, progress_bar, show, show_json, warn


def questions(
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder for the set.")] = Path(
        "questions"
    ),
    limit: Annotated[int, Option("--limit", metavar="N", min=1, help="How many to write.")] = 100,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model-labelled question set from the index, for `eval` and `calibrate`."""
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate.labelling import write_questions

    settings = Settings(index=index, model=model, base_url=base_url)
    with progress_bar() as progress:
        written = write_questions(out, settings, limit, progress)
    if written["questions"] < limit:
        warn(f"Only {written['questions']} of the {limit} questions could be written and verified.")
    if as_json:
        show_json(written)
    else:
        show(
            f"Wrote {counted(written['questions'], 'model-labelled question')} to {out}, "
            f"{written['unanswerable']} of them unanswerable. Read some before you rely on them."
        )


def calibrate(
    dataset: Annotated[Path, Argument(help="Questions with answers, as `eval` takes them.")],
    error_rate: Annotated[
        float,
        Option("--error-rate", metavar="R", help="The share of given answers that may be wrong."),
    ] = 0.1,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Keep the answers here, and reuse them.")
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit the abstention threshold for this index."""
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate import calibration
    from holdgaze.evaluate.datasets import load_dataset

    settings = Settings(index=index, model=model, base_url=base_url)
    with TemporaryDirectory() as scratch, progress_bar() as progress:
        fit = calibration.calibrate(
            load_dataset(dataset), out or Path(scratch), settings, error_rate, progress
        )
    if settings.threshold is not None:
        warn("The `threshold` setting overrides this. Unset it.")
    if as_json:
        show_json(fit)
    else:
        show(
            f"The threshold is now {fit['threshold']}. It answered {fit['answered']} of "
            f"{fit['questions']} questions, {fit['wrong']} of them wrongly. On such questions "
            f"the error rate is under {error_rate:.0%}, with {1 - calibration.DOUBT:.0%} "
            "confidence."
        )
