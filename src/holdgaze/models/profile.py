"""What a generator can do on its engine. Prompts and budgets follow this, and never the device."""

from dataclasses import dataclass

SMALL_LLM_PARAMETERS = 4e9
# Evidence for a prompt. A small model is run on a CPU for its speed, and prefill is most of that.
_QUICK_EVIDENCE_TOKENS, _FULL_EVIDENCE_TOKENS = 2000, 6000


@dataclass(frozen=True, kw_only=True)
class Profile:
    window: int  # in tokens, for the prompt and the reply together
    parameters: float | None = None  # None if its server doesn't say
    prefills_slowly: bool = False  # as an engine on a CPU does
    sees_images: bool = False
    has_logprobs: bool = False  # and is large enough for them to mean much

    @property
    def is_small(self) -> bool:
        """Tell whether it needs the simpler prompts."""
        return self.parameters is not None and self.parameters < SMALL_LLM_PARAMETERS

    def fits(self, prompt_tokens: int, reply_tokens: int) -> bool:
        """Tell whether a prompt fits the window, with room for its reply or a quarter to spare."""
        return prompt_tokens + min(reply_tokens, self.window // 4) <= self.window

    def evidence_tokens(self, chosen: int | None = None) -> int:
        """Give the budget for evidence: the user's, or else the default, within the window."""
        if chosen:
            return min(chosen, self.window * 3 // 4)
        is_quick = self.is_small and self.prefills_slowly
        return min(_QUICK_EVIDENCE_TOKENS if is_quick else _FULL_EVIDENCE_TOKENS, self.window // 2)
