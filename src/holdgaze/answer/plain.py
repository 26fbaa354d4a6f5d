"""A reply from the generator alone, for a chat client's own chores, such as naming a chat."""

from holdgaze.answer.inquiry import candidates
from holdgaze.errors import InputError
from holdgaze.prompt import Kind, Segment
from holdgaze.records import Usage
from holdgaze.settings import Settings, override


def plain_reply(text: str, settings: Settings) -> tuple[str, Usage]:
    generator = next(candidates(override(settings, style="sentence"), [], pictures=False))
    reading, prompt = generator.reading(settings.picture_size), [Segment(Kind.INSTRUCTION, text)]
    if not reading.fits(prompt, settings.max_new_tokens):
        raise InputError(f"The message is too long for {generator.name}. Shorten it.")
    reply = "".join(reading.reply(prompt, settings.max_new_tokens))
    return reply, reading.usage(prompt, reply)
