"""Which language a text is in, and how it says yes, no and "I can't answer"."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import regex

ENGLISH = "en"
REFUSALS = {
    "en": "I can't answer that from your files.",
    "ar": "لا أستطيع الإجابة عن ذلك من ملفاتك.",
    "cs": "Na to nedokážu z vašich souborů odpovědět.",
    "da": "Det kan jeg ikke svare på ud fra dine filer.",
    "de": "Das kann ich anhand Ihrer Dateien nicht beantworten.",
    "el": "Δεν μπορώ να το απαντήσω με βάση τα αρχεία σας.",
    "es": "No puedo responder a eso con sus archivos.",
    "fi": "En pysty vastaamaan tähän tiedostojesi perusteella.",
    "fr": "Je ne peux pas répondre à cette question à partir de vos fichiers.",
    "he": "אין באפשרותי לענות על כך מתוך הקבצים שלך.",
    "hi": "मैं आपकी फ़ाइलों से इसका उत्तर नहीं दे सकता।",
    "id": "Saya tidak dapat menjawabnya dari berkas Anda.",
    "it": "Non posso rispondere in base ai suoi file.",
    "ja": "お手元のファイルからはお答えできません。",
    "ko": "파일의 내용으로는 답변할 수 없습니다.",
    "nl": "Dat kan ik op basis van uw bestanden niet beantwoorden.",
    "pl": "Nie mogę na to odpowiedzieć na podstawie Twoich plików.",
    "pt": "Não consigo responder a isso com base nos seus arquivos.",
    "ru": "Я не могу ответить на это по вашим файлам.",
    "sv": "Det kan jag inte svara på utifrån dina filer.",
    "th": "ไม่สามารถตอบคำถามนี้จากไฟล์ของคุณได้",
    "tr": "Bunu dosyalarınıza dayanarak yanıtlayamıyorum.",
    "uk": "Я не можу відповісти на це за вашими файлами.",
    "vi": "Tôi không thể trả lời câu này từ các tệp của bạn.",
    "zh": "我无法根据您的文件回答这个问题。",
}
_SEARCHED_FOR = {
    "en": "Searched for", "ar": "تم البحث عن", "cs": "Hledáno", "da": "Søgte efter",
    "de": "Gesucht nach", "el": "Αναζήτηση για", "es": "Se buscó", "fi": "Haettu",
    "fr": "Recherche", "he": "חיפשתי", "hi": "खोजा गया", "id": "Yang dicari", "it": "Ho cercato",
    "ja": "検索内容", "ko": "검색어", "nl": "Gezocht naar", "pl": "Szukano", "pt": "Procurei por",
    "ru": "Искал", "sv": "Sökte efter", "th": "ค้นหา", "tr": "Aranan", "uk": "Шукав",
    "vi": "Đã tìm", "zh": "搜索内容",
}  # fmt: skip
_YES = "yes|ja|oui|sí|sì|sim|tak|ano|evet|kyllä|ναι|да|так|是的|是|可以|はい|네|예|نعم|כן|हाँ"
_NO = "no|not yet|nein|nee|nej|non|não|nie|ne|hayır|ei|όχι|нет|ні|不是|不|いいえ|아니요|لا|לא|नहीं"
VERDICT = regex.compile(
    rf"(?i)^\W*(?:(?:so|therefore|thus|verdict|conclusion|(?:the )?answer(?: is)?)\W+)*"
    rf"(?:(?P<yes>{_YES})|{_NO})[*_\"”]*(?: ?[,;:.!，。、،–—]+(?! ?\d)[*_\s]*|\s*$| - )"
)
_YES_OR_NO = regex.compile(
    r"(?is)\W*(?:am|is|are|was|were|do|does|did|can|could|may|must|should|w(?:ill|ould)|has|have) "
    r"(?!you\b|.*\b(?:or|wh(?:at|o|ich|en|ere)|how)\b)"
)
_OPEN_QUESTION = regex.compile(r"(?i)\W*(?:how m(?:any|uch)|wh(?:o|ich|at(?! if| about)))\b")
# A few words fit many languages. These factors on the odds decide; a whole sentence outweighs them.
_EXPECTED, _RARE = 5.0, 0.03
MIN_PROBABILITY = 0.2  # under which the best is a guess, as Danish is for "GDPR"
_ENOUGH = 1000  # characters


@lru_cache(1024)
def language_of(text: str, expected: str = ENGLISH) -> str:
    """Its ISO 639 code. `expected` is that of the conversation or document around it."""

    def weight(ranked: tuple[str, float]) -> float:
        code, probability = ranked
        prior = _EXPECTED if code == expected else 1 if code in REFUSALS else _RARE
        return probability * prior * bool(language_name(code))

    ranked = _identifier().rank(text[:_ENOUGH])
    return str(max(ranked, key=weight)[0]) if ranked[0][1] >= MIN_PROBABILITY else expected


@cache
def language_name(code: str) -> str:
    """In English, as a prompt names it. It is empty for what is no language."""
    from babel import Locale

    return "" if code == "zxx" else str(Locale(ENGLISH).languages.get(code, ""))


def refusal(language: str, searches: Sequence[str] = ()) -> str:
    """Say that the files don't answer, and what was looked for."""
    language = language if language in REFUSALS else ENGLISH
    quoted = ", ".join(f"“{' '.join(each.split())}”" for each in searches)
    return REFUSALS[language] + (f" {_SEARCHED_FOR[language]}: {quoted}." if searches else "")


def opening_verdict(sentence: str) -> bool | None:
    """Tell whether it opens with a yes or with a no. None if with neither."""
    return bool(found["yes"]) if (found := VERDICT.match(sentence)) else None


def asks_yes_or_no(question: str) -> bool:
    """Tell whether its last clause does, in English. German's "Was ist…?" doesn't."""
    if _OPEN_QUESTION.match(regex.split(r"[.!?] +", question)[-1]):  # "How many, at most, have…"
        return False
    opens_so = any(map(_YES_OR_NO.match, (question, regex.split(r"[.!?,] +", question)[-1])))
    return opens_so and language_of(question) == ENGLISH


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
