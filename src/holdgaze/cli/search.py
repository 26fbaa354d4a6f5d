"""`search`."""

from typing import Annotated

from typer import Argument, Option

from holdgaze.cli.options import (
    AdapterOption,
    ImageOption,
    IndexOption,
    JsonOption,
    UnderOption,
    WhereOption,
)
from holdgaze.cli.terminal import dated_place, show, show_chain, show_indented, show_json, warn
from holdgaze.core.records import OUT_OF_DATE


def search(
    query: Annotated[
        str, Argument(help="Words or a question. With --image it can be left out.")
    ] = "",
    image: ImageOption = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many passages to show.")] = 5,
    under: UnderOption = None,
    where: WhereOption = None,
    adapter: AdapterOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the best passages for a query, a picture or both."""
    from holdgaze.cli.warm import warm_server
    from holdgaze.core.settings import Settings

    settings = Settings(index=index, adapter=adapter)
    if server := warm_server(settings, image, only_searches=True):
        if image:
            from holdgaze.core.pictures import load_pictures

            load_pictures(image)  # the server could not name a bad one
        hits = server.search(query, k, image=image, under=under, where=where)
    else:
        from holdgaze.cli.cold import cold_index

        hits = cold_index(settings).search(query, image=image, k=k, under=under, where=where)
    if as_json:
        show_json({"hits": [hit.to_dict() for hit in hits]})
        return
    if not hits:
        warn("Nothing matches.")
    for n, hit in enumerate(hits, 1):
        show(f"[{n}] {dated_place(hit)}  (score {hit.score:.2f})", "bold cyan")
        if hit.stale:
            show(f"    It {OUT_OF_DATE} {hit.stale}", "yellow")
        show_chain(hit)
        show_indented(hit.text)
        show()
