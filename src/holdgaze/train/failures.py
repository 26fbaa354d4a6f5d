"""Hit-RAG's three ways to answer wrongly with the evidence at hand."""

from holdgaze.adapters import Reply
from holdgaze.answer.quotes import news, stems
from holdgaze.train.examples import Example

FAILURES = ("neglect", "fragility", "collapse")


def failure(example: Example, reply: Reply) -> str:
    """Of a wrong answer: told by the scores that it gave, and by where its words are."""
    if reply.scores and example.passages[reply.scores.index(max(reply.scores))]["gold"]:
        return "collapse"  # it picked the evidence, and still concluded wrongly
    words = news(reply.answer, example.question.question)
    sources = [each for each in example.passages if words and words <= stems(each["text"])]
    if not sources:
        return "neglect"  # it answered from memory
    return "collapse" if any(each["gold"] for each in sources) else "fragility"
