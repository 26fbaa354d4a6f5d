"""Does a right sentence keep its citation, and lose it when one thing in it is changed?

    uv run python benchmarks/citations.py DATA/xquad-en DATA/xquad-en N

A right sentence is one of a passage, checked against that passage's translation or, where both
sets are the same, against the passage itself with the NLI model deciding. One of each of N passages
is taken, from the 21st on. A changed name is another from the same passage, which no comparison
of words can rule out.
"""

import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from shared import interval

from holdgaze import Hit, Settings
from holdgaze.answer.claims import Statement
from holdgaze.answer.records import Plan
from holdgaze.answer.verify import Checker
from holdgaze.core.language import language_of
from holdgaze.core.sentences import sentences
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.bundle import Models

SKIPPED = 20  # passages, which were tuned on
NUMBER = re.compile(r"\b\d+\b")
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}\b")
UNITS = {
    "en": (r"(?<=\d )(years|days|km|miles|percent|million)\b", "minutes"),
    "es": (r"(?<=\d )(años|días|km|millas|%|millones)", "minutos"),
}
NEGATIONS = {
    "en": (r"\b(is|was|are|were|has|had|can)\b(?! not)", r"\1 not"),
    "es": (r"(?<!no )\b(es|fue|son|era|está|tiene|fueron)\b", r"no \1"),
}
# A sentence that is only copied needs no model, so each is framed as a generator would frame it.
FRAMES = {"en": "According to the text, {}", "es": "Según el texto, {}"}


def changed(sentence, passage, language, seeded):
    yield "number", NUMBER.sub(lambda n: str(int(n[0]) + seeded.randint(1, 9)), sentence, count=1)
    yield "unit", re.sub(*UNITS[language], sentence, count=1)
    yield "negation", re.sub(*NEGATIONS[language], sentence, count=1)
    if others := sorted(set(NAME.findall(passage)) - set(re.findall(r"\w+", sentence))):
        yield "name", NAME.sub(seeded.choice(others), sentence, count=1)


if __name__ == "__main__":
    claims, evidence = (load_dataset(Path(each)).corpus for each in sys.argv[1:3])
    models, seeded = Models(Settings()), random.Random(0)
    is_cited = defaultdict(list)
    for item in list(claims.values())[SKIPPED:][: int(sys.argv[3])]:
        language, own = language_of(item.text), evidence[item.id]
        usable = [each for each in sentences(item.text) if 8 <= len(each.split()) <= 35]
        with_units = [each for each in usable if re.search(UNITS[language][0], each)]
        if not usable:
            continue
        sentence = seeded.choice(with_units or [*filter(NUMBER.search, usable)] or usable)
        hit = Hit(title=own.title, text=f"{own.title}\n{own.text}", score=1)
        checker = Checker(Plan.as_asked(""), [hit], models)
        for kind, text in [
            ("unchanged", sentence),
            *changed(sentence, item.text, language, seeded),
        ]:
            if kind == "unchanged" or text != sentence:
                claim = checker.check(Statement(FRAMES[language].format(text)))
                is_cited[kind].append(bool(claim.citations))
    print(f"unchanged: {interval(kept := is_cited.pop('unchanged'))} of {len(kept)} keep it")
    is_cited["any change"] = [each for own in is_cited.values() for each in own]
    for kind, own in is_cited.items():
        print(f"{kind}: {interval([not each for each in own])} of {len(own)} lose it")
