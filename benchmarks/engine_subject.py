"""The process that engine.py times. It uses only names that both checkouts have."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from holdgaze import Assistant, Index, Settings
from holdgaze.core.prompt import Kind, Segment
from holdgaze.models.bundle import Models

assistant = Assistant(Index(Settings().index))


def prefill(text):
    reading, prompt = Models(assistant.settings).llm.reading(0), [Segment(Kind.QUESTION, text)]
    started = time.perf_counter()
    reading.whole_reply(prompt, 1)
    return {"seconds": time.perf_counter() - started, "tokens": reading.length(prompt)}


def ask(question):
    started = time.perf_counter()
    stream = assistant.stream(question)
    searched = time.perf_counter()
    next(stream, None)
    first_sentence = time.perf_counter()
    answer, ended = stream.answer, time.perf_counter()
    return {
        "answer": answer.answer,
        "abstained": answer.abstained,
        "seconds": ended - started,
        "seconds_from_passages": ended - searched if answer.usage.prompt_tokens else None,
        "seconds_to_first_sentence": first_sentence - started,
    }


def ask_together(questions):
    started = time.perf_counter()
    with ThreadPoolExecutor(len(questions)) as threads:
        answers = [row["answer"] for row in threads.map(ask, questions)]
    return {"answers": answers, "seconds": time.perf_counter() - started}


if __name__ == "__main__":
    ask("What is the policy on annual leave?")  # to load the models
    for line in sys.stdin:
        task, argument = json.loads(line)
        print(json.dumps(globals()[task](argument)), flush=True)
