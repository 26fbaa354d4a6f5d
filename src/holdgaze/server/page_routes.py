"""What the page needs of the library beyond the REST API."""

import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from holdgaze import readers
from holdgaze.core.pictures import data_url
from holdgaze.indexing.walk import path_text
from holdgaze.server import shapes
from holdgaze.server.data_urls import pictures_in
from holdgaze.server.files import shown_passage
from holdgaze.server.folders import addable
from holdgaze.server.service import Served, ServedAdmin

router = APIRouter(prefix="/api", include_in_schema=False)
_PASSAGES_AT_ONCE = 60
_PHOTO_SIDE = 2048


class _Folder(BaseModel):
    path: Annotated[shapes.Text, Field(pattern=r"^[^\x00]+$")]


class _Photo(BaseModel):
    image: str


@router.get("/folders")
async def folders(service: Served) -> Any:
    library = service.library

    def listed() -> list[dict[str, Any]]:
        others = (root for root in library.roots() if root != library.uploads_folder)
        return [
            {"path": path_text(root), "exists": os.path.exists(root)}  # noqa: PTH110 (never raises)
            for root in others
            if not os.path.isfile(root)  # noqa: PTH113
        ]

    warning = library.watcher and library.watcher.fault
    return {"folders": await service.lanes.reading.run(listed), "warning": warning}


@router.post("/folders")
async def add_folder(body: _Folder, request: Request, service: ServedAdmin) -> Any:
    folder = addable(body.path, request, service.settings)
    reports = await service.lanes.indexing.run(lambda: service.library.sync(folder))
    return {"files": [report.to_dict() for report in reports]}


@router.get("/document")
async def document(
    path: shapes.Place, service: Served, start: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> Any:
    """A stretch of its passages, and whether the file is still as they have it."""

    def read() -> dict[str, Any]:
        total, passages = service.sources.passages(path, start, _PASSAGES_AT_ONCE)
        return {
            "total": total,
            "passages": [*map(shown_passage, passages)],
            "reader": readers.reader_for(Path(path)),
            **service.sources.condition(path),
        }

    return await service.lanes.reading.run(read)


@router.post("/preview")
async def preview(body: _Photo, service: Served) -> Any:
    """As a JPEG, for a photo that the browser can't show."""
    jpeg = await service.lanes.reading.run(
        lambda: data_url(pictures_in([body.image])[0], _PHOTO_SIDE)
    )
    return {"image": jpeg}
