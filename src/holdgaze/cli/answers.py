"""Printing an answer's evidence."""

from itertools import groupby
from pathlib import Path

from holdgaze.cli.terminal import (
    counted,
    dated_place,
    place,
    short_path,
    show,
    show_chain,
    show_indented,
    warn,
)
from holdgaze.core.errors import InputError
from holdgaze.core.records import Answer, Citation, Hit, Step

_NEAREST, _NEAREST_CHARACTERS = 3, 200


def show_evidence(answer: Answer) -> None:
    if not (answer.claims or answer.abstained):
        return  # small talk
    for formula in dict.fromkeys(claim.formula for claim in answer.claims if claim.formula):
        show(formula if answer.method == "table" else f"Computed: {formula}", "green")
    if answer.disagreement:
        show("Your files disagree:", "bold yellow")
        for version in answer.disagreement:
            show(f"{version.answer} ({version.dated})")
            _show_citation(version.citation)
    versions = [version.citation for version in answer.disagreement]
    others = sorted((each for each in answer.citations if each not in versions), key=lambda c: c.n)
    for _, (first, *more) in groupby(others, lambda each: (each.n, place(each))):
        _show_citation(first, *more, is_row=answer.method == "tracks")

    if (match := answer.matched) and answer.basis != "picture":
        how = "matched" if match.strength >= 0.5 else "only weakly matched"
        subject = match.title or short_path(match.path)
        show(f"The picture was {how} to [{match.n}] {subject} ({match.strength:.0%}).")
    if answer.abstained:
        _show_nearest(answer)
    else:
        if answer.basis == "picture":
            show("This comes from the picture alone, not from your files.", "yellow")
        elif answer.basis == "none":
            show("No passage supports this answer, so check it before you rely on it.", "yellow")
        is_summary = any(step.where == "document" for step in answer.steps)
        cited = {citation.path for citation in answer.citations}
        uncited = dict.fromkeys(
            short_path(hit.path) for hit in answer.passages if hit.path not in cited
        )
        if uncited and not (answer.relevance or is_summary):
            files = (
                ", ".join(uncited) if len(uncited) <= _NEAREST else counted(len(uncited), "file")
            )
            show(f"Read but not cited: {files}", "dim")
    if answer.reasoning:
        show(f"The model's reasoning, unverified: {answer.reasoning}", "dim")
    if answer.relevance:
        _show_relevance(answer.relevance, answer.passages)
    method = answer.method if answer.ran == answer.method else f"{answer.method} ran {answer.ran}"
    # A table's says only that the columns are there, and would be taken to vouch for the query.
    confidence = (
        "" if answer.method in ("table", "library") else f"confidence {answer.confidence:.2f}, "
    )
    show(f"{method}, {answer.model}, {confidence}{answer.seconds:.1f} s", "dim")


def _show_relevance(scores: list[int], passages: list[Hit]) -> None:
    show("The model's relevance scores, of 9:", "dim")
    for n, (score, passage) in enumerate(zip(scores, passages, strict=False), 1):
        if score:
            show(f"  {score}  [{n}] {place(passage)}", "dim")
    if unwanted := scores.count(0):
        show(f"  0  {counted(unwanted, 'passage')}", "dim")


def show_step(step: Step) -> None:
    places = [f"{place(hit)} ({hit.title})" if hit.title else place(hit) for hit in step.found]
    more = [f"{len(places) - _NEAREST} more"] if len(places) > _NEAREST else []
    read = "; ".join([*places[:_NEAREST], *more])
    warn(f'Searched the {step.where} for "{step.query}": {read or "nothing new"}')


def save_frames(answer: Answer, folder: Path) -> None:
    for citation in answer.citations:
        if citation.picture and citation.start_s is not None:
            at = citation.start_s if citation.frame_s is None else citation.frame_s
            file = folder / f"{citation.n}-{Path(citation.path).stem}-{at:.1f}s.jpg"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                file.write_bytes(citation.picture)
            except OSError as error:
                raise InputError(
                    f"{file} can't be written ({error.strerror}). Choose another --frames."
                ) from error
            warn(f"Saved [{citation.n}] as {file}")


def _show_citation(citation: Citation, *more: Citation, is_row: bool = False) -> None:
    show(f"[{citation.n}] {dated_place(citation)}", "bold cyan")
    show_chain(citation)
    if citation.row_count:
        more_rows = citation.row_count > citation.quote.count("\n") + 1
        show_indented(citation.text + "\n…" * more_rows)
        return
    quotes = [" ".join(each.quote.split()) for each in (citation, *more)]
    for quote in quotes:
        if not quote:
            show_indented("Seen in its picture, and not quoted.")
        elif not any(quote in other for other in set(quotes) - {quote}):
            show_indented(quote if is_row else f'"{quote}"')


def _show_nearest(answer: Answer) -> None:
    if answer.passages:
        show("The nearest passages:")
    nearest = sorted(enumerate(answer.passages, 1), key=lambda each: -each[1].score)
    for n, passage in nearest[:_NEAREST]:
        text = " ".join(passage.text.split())
        show(f"[{n}] {place(passage)}", "cyan")
        show_indented(text[:_NEAREST_CHARACTERS] + "…" * (len(text) > _NEAREST_CHARACTERS))
