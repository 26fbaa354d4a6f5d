"""A reply from the generator alone, for a chat client's own chores, such as naming a chat."""

from holdgaze.core.errors import InputError
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import Usage
from holdgaze.models.bundle import Models


def plain_reply(text: str, models: Models) -> tuple[str, Usage]:
    generator, settings = models.llm, models.settings
    reading, prompt = generator.reading(settings.picture_size), [Segment(Kind.INSTRUCTION, text)]
    if not reading.fits(prompt, settings.max_new_tokens):
        raise InputError(f"The message is too long for {generator.name}. Shorten it.")
    reply = reading.whole_reply(prompt, reading.room(prompt, settings.max_new_tokens))
    return reply, reading.usage(prompt, reply)
