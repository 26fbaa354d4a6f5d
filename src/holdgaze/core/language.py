"""Which language a text is in, and how to say "I can't answer" in it."""

from functools import cache, lru_cache
from typing import Any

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
# A few words fit many languages. These factors on the odds decide; a whole sentence outweighs them.
_EXPECTED, _RARE = 5.0, 0.03
_ENOUGH = 1000  # characters


@lru_cache(1024)
def language_of(text: str, expected: str = ENGLISH) -> str:
    """Its ISO 639 code. `expected` is that of the conversation or document around it."""

    def weight(ranked: tuple[str, float]) -> float:
        code, probability = ranked
        prior = _EXPECTED if code == expected else 1 if code in REFUSALS else _RARE
        return probability * prior * bool(language_name(code))

    return str(max(_identifier().rank(text[:_ENOUGH]), key=weight)[0])


@cache
def language_name(code: str) -> str:
    """In English, as a prompt names it. It is empty for what is no language."""
    from babel import Locale

    return "" if code == "zxx" else str(Locale(ENGLISH).languages.get(code, ""))


def refusal(language: str) -> str:
    return REFUSALS.get(language, REFUSALS[ENGLISH])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
