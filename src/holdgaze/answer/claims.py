"""Cutting a reply into sentences as it is written, and telling claims from headings."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from holdgaze.core.language import VERDICT
from holdgaze.core.sentences import BULLET, sentence_spans, with_column_names
from holdgaze.core.words import terms

UNSUPPORTED, INFERRED = " [unsupported]", " [inferred]"
# After a sentence's end, or after a word and a space. Not `items[0]` or `ports = [80]`.
_MARK = re.compile(
    r"(?<=[.!?。])(?: ?\[[1-9]\d?(?:, ?\d\d?)*\])+"
    r"|(?<![=(,:])(?: \[(?:[1-9]\d?|unsupported|inferred)\])+"
)
_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*(?:`|\Z))", re.DOTALL)
_EMPHASIS = re.compile(r"\*\*|__|`|^#+ ")
_HEADING = re.compile(r"#+ .*|\*\*[^*\d.!]+\*\*:?|.*[:：](?:\*\*)?")
_WRAPPED = re.compile(r"(?<=\S) *\n *(?=\S)")  # a copied sentence brings its file's line breaks
_FENCE = "```"
_LONGEST_PHRASE = 3  # words


def without_marks(text: str) -> str:
    """Take out citation marks, but not from code, where `return [1]` is none."""
    parts = _CODE.split(text)
    return "".join(part if at % 2 else _MARK.sub("", part) for at, part in enumerate(parts))


@dataclass(frozen=True)
class Statement:
    """A sentence, an item or a row of the reply. It has yet to be checked."""

    written: str  # with the white space before it, and without the model's own citation marks
    is_claim: bool = True
    is_phrase: bool = False  # it says something only together with the question
    lead_in: str = ""  # the heading or the line with a colon that it stands under
    header: str = ""  # of its table
    is_code: bool = False

    @property
    def text(self) -> str:
        line = self.written.strip()
        return line[bullet.end() :] if (bullet := BULLET.match(line)) else line

    @property
    def hypothesis(self) -> str:
        """Give it as the NLI model reads it: a row or a bare item with what stands above it."""
        text = self.written.strip() if self.is_code else _EMPHASIS.sub("", self.text)
        if self.header:
            return with_column_names(text, _EMPHASIS.sub("", self.header))
        is_bare = min(len(terms(text)) // 2, len(terms(self.lead_in))) <= _LONGEST_PHRASE
        has_figure = any(map(str.isdigit, self.lead_in))
        return (
            f"{self.lead_in} {text}".strip()
            if (is_bare or has_figure) and not VERDICT.match(text)
            else text
        )

    def marked(self, mark: str) -> str:
        """Add the mark, inside a row's last cell. Code is left as it can be copied."""
        if self.is_code:
            return self.written
        if self.header and self.written.endswith("|"):
            return f"{self.written[:-1].rstrip()}{mark} |"
        return (
            self.written if self.text.startswith("|") else _WRAPPED.sub(" ", self.written)
        ) + mark


def statements(pieces: Iterable[str], language: str, *, is_one_phrase: bool) -> Iterator[Statement]:
    """Yield each as soon as the next has begun. Their `written` texts join to the reply."""
    if is_one_phrase:
        if (reply := without_marks("".join(pieces))).strip():
            yield Statement(reply, is_phrase=True)
        return
    lead_in, header, is_code, is_first = "", "", False, True
    for written in _sentences(pieces, language):
        text = Statement(written).text
        if text.startswith(_FENCE) or not terms(text):
            is_code ^= text.startswith(_FENCE)
            yield Statement(written, is_claim=False)
        elif is_code:
            is_code = not text.endswith(_FENCE)
            yield Statement(written, is_code=True)
        elif text.startswith("|"):
            header = "" if written.count("\n") > 1 else header  # a blank line starts a new table
            yield Statement(written, is_claim=bool(header), header=header)
            header = header or text
        elif _HEADING.fullmatch(text) and not VERDICT.match(text):
            lead_in, header = _EMPHASIS.sub("", text).rstrip(":：") + ":", ""
            yield Statement(written, is_claim=False)
        else:
            is_phrase = (
                is_first
                and text == written.strip()
                and len(terms(text)) <= _LONGEST_PHRASE
                and not VERDICT.match(text)
            )
            yield Statement(written, is_phrase=is_phrase, lead_in=lead_in)
            header = ""
        is_first = False


def _sentences(pieces: Iterable[str], language: str) -> Iterator[str]:
    received, sent = "", 0
    for piece in pieces:
        received += piece
        # A mark that is still open may yet turn out to be one.
        settled = without_marks(re.sub(r" ?\[[^\]\n]{0,12}\Z", "", received))
        while end := _end_of_first(settled[sent:], language, is_whole=False):
            yield settled[sent : (sent := sent + end)]
    rest = without_marks(received)[sent:].rstrip()
    while rest:
        end = _end_of_first(rest, language, is_whole=True) or len(rest)
        yield rest[:end]
        rest = rest[end:]


def _end_of_first(text: str, language: str, *, is_whole: bool) -> int | None:
    for start, end in sentence_spans(text, language)[:-1]:
        after = text[end:]
        if not (is_whole or re.search(r"[^\W\d]\W|\S\n", after.lstrip())):
            return None  # the next word decides whether the sentence has ended
        if terms(text[start:end]) or after.lstrip(" ").startswith("\n"):
            return end
    return None
