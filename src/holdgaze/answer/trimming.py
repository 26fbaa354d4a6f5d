"""Cutting a passage down to the sentences that bear on the question."""

import re
from collections import Counter

from holdgaze.answer.quotes import stems
from holdgaze.words import SENTENCE

_BEST = 2  # sentences. The first one's neighbours come too: they may say who "it" is, or "but"
_TABLE_OR_LIST = re.compile(r" \| |:$|^\s*(?:[-*•]|\d+[.)]) ", re.MULTILINE)
_LEAST_SHARED = 2  # words, or the question says too little of which part is meant


def trimmed(text: str, title: str, question: str) -> str:
    """It goes by shared words, since a model that chose would cost the time that is saved."""
    heading = title if text.startswith(title) else ""
    body = text.removeprefix(heading)
    sentences = SENTENCE.findall(body)
    asked = stems(question) - stems(heading)
    shared = [asked & stems(sentence) for sentence in sentences]
    if _TABLE_OR_LIST.search(body) or max(map(len, shared), default=0) < _LEAST_SHARED:
        return text
    holders = Counter(word for words in shared for word in words)
    weights = [sum(1 / holders[word] for word in sorted(words)) for words in shared]
    best = sorted(range(len(sentences)), key=lambda at: -weights[at])[:_BEST]
    kept = {at for at in best if weights[at]} | {best[0] - 1, best[0] + 1}
    short = " ".join(sentence for at, sentence in enumerate(sentences) if at in kept)
    return f"{heading}\n{short}".strip()
