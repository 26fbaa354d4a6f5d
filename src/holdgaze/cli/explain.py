"""`explain`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from holdgaze.cli import options
from holdgaze.cli.ask import index_first
from holdgaze.cli.terminal import progress_bar, show, show_json, warn
from holdgaze.core.errors import InputError


def explain(
    question: Annotated[str, Argument(help="What you want to know.")],
    image: options.ImageOption = None,
    out: Annotated[Path, Option("--out", metavar="FILE", help="Where to write the page.")] = Path(
        "explanation.html"
    ),
    methods: Annotated[
        str | None,
        Option("--methods", metavar="A,B", help="The methods to compare with.", show_default="all"),
    ] = None,
    sources: options.SourcesOption = None,
    under: options.UnderOption = None,
    where: options.WhereOption = None,
    agent: options.AgentOption = None,
    k: options.PassagesOption = None,
    method: options.MethodOption = None,
    alpha: options.AlphaOption = None,
    attach: options.AttachOption = None,
    model: options.ModelOption = None,
    adapter: options.AdapterOption = None,
    base_url: options.BaseUrlOption = None,
    index: options.IndexOption = None,
    as_json: options.JsonOption = False,
) -> int:
    """Show what retrieval did to an answer, as a page with heat maps."""
    from holdgaze.api.assistant import Assistant
    from holdgaze.api.index import Index
    from holdgaze.core.pictures import load_pictures
    from holdgaze.core.settings import Settings

    settings = Settings(
        index=index,
        model=model,
        adapter=adapter,
        base_url=base_url,
        method=method,
        alpha=alpha,
        k=k,
        attach=attach,
    )
    pictures = load_pictures(image)
    _require_writable(out)
    status = index_first(sources, question, pictures, settings)
    names = None if methods == "all" else options.listed(methods)
    with progress_bar() as progress:
        explanation = Assistant(Index(settings=settings)).explain(
            question,
            image=pictures,
            under=under,
            where=where,
            agent=agent,
            methods=names,
            progress=progress,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(explanation.to_html(), "utf-8", errors="replace")
    if as_json:
        show_json(explanation.to_dict())
    else:
        show(explanation.summary)
    warn(f"Wrote {out}")
    return status


def _require_writable(out: Path) -> None:
    """Now, rather than after a minute's work. The suffix keeps a slip from replacing a photo."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"{out} is not the name of a page. Give --out a name that ends in .html.")
    nearest = next(folder for folder in out.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{out} can't be written. Choose another --out.")
