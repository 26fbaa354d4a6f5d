"""What a generator is asked under a method, by what it can be trusted to write."""

from dataclasses import replace

from holdgaze.answer.forms import REFUSAL
from holdgaze.answer.records import Plan, Selection
from holdgaze.answer.write import SYSTEM, instruction
from holdgaze.core.language import ENGLISH, asks_yes_or_no, language_name
from holdgaze.core.prompt import LETTER_ANSWER, SHORT_ANSWER, Task
from holdgaze.core.settings import Settings
from holdgaze.models.generator import Generator, Skill
from holdgaze.tools.evidence import Evidence

# As Flan-T5 was tuned on SQuAD. Under other wordings it takes prices for a sum to be worked out.
_SPAN = f'(If the question is unanswerable, say "{REFUSAL}")'
_YES_OR_NO = "\nOPTIONS:\n- yes\n- no"  # asked for a span, it calls such a question unanswerable
_SMALL_MODELS_TOKENS = 128  # past that they ramble


def task_for(plan: Plan, generator: Generator, settings: Settings, *, as_phrase: bool) -> Task:
    """Make the task, as yet without its sources."""
    query, language = plan.query, language_name(plan.query.language)
    task = Task(plan.question, query.pictures, max_new_tokens=settings.max_new_tokens)
    own = f" {settings.instructions.strip()}".rstrip()
    skill = generator.skill
    if query.choices:
        return replace(task, instruction=LETTER_ANSWER)
    if skill is Skill.PHRASES:
        asked = _YES_OR_NO if asks_yes_or_no(plan.question) else _SPAN
        return replace(task, instruction=asked, closed_instruction=SHORT_ANSWER)
    if as_phrase:
        return replace(task, instruction=SHORT_ANSWER + own)
    if skill is Skill.SENTENCES:
        # A small model that is told this about an English question may answer in another language.
        own = own if query.language == ENGLISH else f" Answer in {language}.{own}"
        return replace(
            task,
            instruction=f"Answer from the context, in a full sentence.{own}",
            closed_instruction=f"Answer in a full sentence.{own}",
            max_new_tokens=min(task.max_new_tokens, _SMALL_MODELS_TOKENS),
        )
    asked = closed = f"Answer in {language}, in full sentences."
    if query.pictures:
        asked = closed = f'{closed} If you are not shown the answer, reply only "{REFUSAL}".'
    else:
        asked = instruction(plan, Selection((), Evidence()), is_small=generator.profile.is_small)
    return replace(task, system=SYSTEM, instruction=asked + own, closed_instruction=closed + own)
