"""Options that several commands take. None means: as the settings have it."""

from pathlib import Path
from typing import Annotated

from typer import Option

IndexOption = Annotated[
    Path | None,
    Option(
        "--index", metavar="DIR", help="The index's folder or s3:// URL.", show_default=".holdgaze"
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
ImageOption = Annotated[
    list[Path] | None, Option("--image", metavar="FILE", help="A picture. Can be repeated.")
]
UnderOption = Annotated[
    Path | None, Option("--under", metavar="PATH", help="Search only this file or folder.")
]
WhereOption = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="KEY=VALUE",
        help="Only documents with this type, date, modified, path or metadata; "
        "also !=, <, <=, > and >=. Can be repeated.",
    ),
]
ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        metavar="NAME",
        help="The generator: a Hugging Face name, a folder, a GGUF file or a server's model.",
    ),
]
AdapterOption = Annotated[
    Path | None, Option("--adapter", metavar="DIR", help="What `train` left. It brings its model.")
]
BaseUrlOption = Annotated[
    str | None,
    Option("--base-url", metavar="URL", help="Generate on this OpenAI-compatible server."),
]
PassagesOption = Annotated[
    int | None,
    Option("-k", metavar="N", help="Read N passages. By default their scores decide how many."),
]
MethodOption = Annotated[
    str | None,
    Option(
        "--method",
        metavar="M",
        help="auto, closed, rag, swap, dual, mad, cad, adacad, vcd, dola, opera, alfar, rag-token "
        "or rag-sequence. Options follow colons, as in cad:strength=0.5.",
        show_default="auto",
    ),
]
SourcesOption = Annotated[
    list[Path] | None,
    Option("--from", metavar="PATH", help="Index this file or folder first. Can be repeated."),
]
AttachOption = Annotated[
    str | None,
    Option(
        "--attach",
        metavar="WHAT",
        help="Retrieved pictures to show the model: auto, none, figures or pages.",
        show_default="auto",
    ),
]
AlphaOption = Annotated[
    float | None,
    Option("--alpha", metavar="A", help="How strongly mad mixes, from 0 to 1.", show_default="0.5"),
]
StyleOption = Annotated[
    str | None,
    Option("--style", metavar="S", help="auto, phrase or sentence.", show_default="auto"),
]
AgentOption = Annotated[
    bool | None,
    Option("--agent/--no-agent", help="Look harder: search again for what is missing."),
]


def listed(names: str | None) -> list[str] | None:
    return names.replace(",", " ").split() if names else None
