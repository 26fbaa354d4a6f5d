"""Which questions train, and which validate."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from scipy.cluster.hierarchy import DisjointSet

from holdgaze.core.errors import InputError
from holdgaze.evaluate.datasets import Dataset, Question


def split(dataset: Dataset, share: float) -> tuple[list[Question], list[Question]]:
    """No gold document, which a file or title names, is on both sides. The order is seeded."""
    usable = [each for each in dataset.questions if each.answers and each.gold]
    groups = DisjointSet()
    for question in usable:
        first, *others = documents = _documents(dataset, question)
        for each in documents:
            groups.add(each)
        for each in others:
            groups.merge(first, each)
    together: dict[str, list[Question]] = defaultdict(list)
    for question in usable:
        together[groups[_documents(dataset, question)[0]]].append(question)
    if not usable:
        raise InputError(
            f"{dataset.name} has no question with an answer and gold passages. "
            "`holdgaze questions` writes such a set."
        )
    if len(together) < 2:
        raise InputError(
            f"The questions of {dataset.name} all share gold documents, so none can be held out "
            "unseen. Add questions on another file, or split the file into its chapters."
        )
    training: list[Question] = []
    validation: list[Question] = []
    wanted = share * len(usable)
    *most, largest = sorted(together.values(), key=len)
    for own in sorted(most, key=lambda own: (len(own) > wanted, _shuffled(own[0]))):
        is_nearer = len(validation) + len(own) / 2 <= wanted
        (validation if is_nearer or not validation else training).extend(own)
    training += largest
    unanswerable = sorted((each for each in dataset.questions if each.answers == []), key=_shuffled)
    held_out = round(len(unanswerable) * len(validation) / len(usable))
    training, validation = training + unanswerable[held_out:], validation + unanswerable[:held_out]
    return sorted(training, key=_shuffled), validation


def _documents(dataset: Dataset, question: Question) -> Sequence[str]:
    return [
        (item.path or item.title or id) if (item := dataset.corpus.get(id)) else id
        for id in question.gold
    ]


def _shuffled(question: Question) -> bytes:
    return hashlib.sha256(question.id.encode()).digest()
