"""Which module reads a file, by its suffix."""


def _by_suffix(suffixes: dict[str, str]) -> dict[str, str]:
    return {suffix: name for name, own in suffixes.items() for suffix in own.split()}


# tree-sitter's packages, each with the function that gives its grammar where it has several.
GRAMMARS = _by_suffix(
    {
        "bash": ".sh .bash",
        "c": ".c",
        "c_sharp": ".cs",
        "cpp": ".cpp .cc .cxx .h .hpp .hh .cu",
        "go": ".go",
        "java": ".java",
        "javascript": ".js .jsx .mjs .cjs",
        "php language_php": ".php",
        "python": ".py .pyi",
        "ruby": ".rb",
        "rust": ".rs",
        "toml": ".toml",
        "typescript language_tsx": ".tsx",
        "typescript language_typescript": ".ts",
        "yaml": ".yaml .yml",
    }
)
_CUT_AT_BLANK_LINES = (
    ".kt .swift .scala .dart .lua .pl .r .jl .m .hs .ex .sql .ps1 .bat .css .scss .vue .svelte "
    ".tf .proto .gradle .ini .cfg .conf .properties .bib"
)
READERS = _by_suffix(
    {
        "text": ".txt .text .log",
        "markdown": ".md .markdown",
        "rst": ".rst",
        "latex": ".tex",
        "delimited": ".csv .tsv",
        "json_data": ".json .jsonl .ndjson .jsonc .json5",
        "xml_data": ".xml",
        "code": " ".join([*GRAMMARS, _CUT_AT_BLANK_LINES]),
        "notebook": ".ipynb",
        "subtitles": ".srt .vtt .ass .ssa",
        "html": ".html .htm .xhtml",
        "pdf": ".pdf",
        "word": ".docx .docm .dotx .dotm",
        "slides": ".pptx .pptm .ppsx .ppsm .potx",
        "spreadsheet": ".xlsx .xlsm .xltx .xltm .xlsb .xls .xlt .ods .ots",
        "open_document": ".odt .ott .odp .otp",
        "rtf": ".rtf",
        "old_office": ".doc .ppt .pps",
        "epub": ".epub",
        "mail": ".eml .msg .tnef",
        "saved_page": ".mht .mhtml",
        "calendar": ".ics .vcf",
        "mbox": ".mbox",
        "archive": ".zip",
        "picture": ".jpg .jpeg .png .webp .gif .bmp .tif .tiff .avif .heic .heif",
        "recording": ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .mts .m2ts .wmv .flv .3gp "
        ".mp3 .wav .m4a .flac .ogg .oga .opus .aac .wma .aiff",
    }
)
ALL_TEXT = (
    "text",
    "markdown",
    "rst",
    "latex",
    "delimited",
    "json_data",
    "xml_data",
    "code",
    "html",
    "calendar",
)
READABLE_AS = _by_suffix(
    {
        ".docx": ".pages",
        ".pptx": ".key",
        ".xlsx": ".numbers",
        ".mbox": ".pst .ost",
        ".zip": ".7z .rar .tar .tgz",
    }
)
