"""REST: the library's files, and the passages and pages that citations point to."""

import mimetypes
import os
from pathlib import Path
from typing import Annotated, Any

import anyio
import anyio.to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from holdgaze import readers
from holdgaze.core.errors import InputError, NotFoundError
from holdgaze.core.pictures import to_jpeg
from holdgaze.core.records import Passage
from holdgaze.core.writing import writing_to
from holdgaze.server import shapes
from holdgaze.server.service import Served, ServedAdmin

router = APIRouter(prefix="/api", tags=["files"])
_PathQuery = Annotated[shapes.Place, Query(description="As the index lists it.")]
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}


@router.get("/files", response_model=shapes.Files)
async def files(service: Served) -> Any:
    """Every file that the index knows, with why it was not read, if it wasn't."""
    return {
        "files": await service.lanes.reading.run(service.library.files),
        "uploads": (folder := service.library.uploads_folder) and folder.as_posix(),
        "upload_mib": service.settings.upload_mib,
    }


@router.put(
    "/files/{name}",
    response_model=shapes.Changes,
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload(
    name: str,
    request: Request,
    service: Served,
    replace: bool = False,
    folder: Annotated[str, Query(max_length=1000)] = "",
) -> Any:
    """Store the body as a file, and index it. Another file of that name needs `replace`.

    `folder` is one inside the uploads, as in `minutes/2025`.
    """
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise InputError("The body must be the file itself, not a form. With curl, use -T FILE.")
    uploads = service.library.uploads
    with service.lanes.uploading.one(service.user.id), uploads.draft(name) as draft:
        with writing_to(uploads.folder):
            async with await anyio.open_file(draft, "wb") as file:
                async for chunk in request.stream():
                    await file.write(chunk)
                await file.flush()
                # Some file systems say only now that they are full.
                await anyio.to_thread.run_sync(os.fsync, file.wrapped.fileno())
        reports = await service.lanes.indexing.run(
            lambda: service.library.add(draft, replace=replace, folder=folder)
        )
    service.audit("uploaded", reports[0].to_dict())
    return {"files": reports}


@router.delete("/files", response_model=shapes.Changes)
async def remove(path: _PathQuery, service: Served) -> Any:
    """Take out a file, an indexed folder, or an upload by its name. Only uploads are deleted."""
    reports = await service.lanes.indexing.run(lambda: service.library.remove(path))
    service.audit("removed", {"path": path})
    return {"files": reports}


@router.post("/sync", response_model=shapes.Changes)
async def sync(service: ServedAdmin) -> Any:
    """Make the index match its folders again."""
    return {"files": await service.lanes.indexing.run(service.library.sync)}


@router.get("/sync")
async def progress(service: Served) -> shapes.Activity:
    """How far a sync or an upload's indexing is."""
    now = service.library.progress
    progress = shapes.Progress(doing=now[0], done=now[1], total=now[2]) if now else None
    return shapes.Activity(progress=progress)


@router.get("/passages/{id}", response_model=shapes.Passage)
async def passage(id: str, service: Served) -> Any:
    """A passage, with all that is needed to show it in its file."""
    (own,) = await service.lanes.reading.run(lambda: service.sources.around(id))
    return shown_passage(own)


def shown_passage(own: Passage) -> dict[str, Any]:
    names = ("id", "path", "title", "text", "page", "lines", "start_s", "end_s")
    return {name: getattr(own, name) for name in names} | {
        "regions": [region._asdict() for region in own.regions],
        "has_picture": own.picture is not None,
        "is_drawn": readers.reader_for(Path(own.path)) in ("pdf", "picture"),
    }


@router.get("/passages/{id}/picture", **_JPEG)
async def figure(id: str, service: Served) -> Response:
    """The passage's own figure or frame."""
    (own,) = await service.lanes.reading.run(lambda: service.sources.around(id))
    if own.picture is None:
        raise NotFoundError("That passage has no picture.")
    return Response(own.picture, media_type="image/jpeg")


@router.get("/source", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def source(path: _PathQuery, service: Served) -> Response:
    """An indexed file itself. It takes `Range`, so a player can seek."""
    file = await service.lanes.reading.run(lambda: service.sources.file(path))
    # Anything else is a download: a user's HTML must not run as a page of ours.
    is_played = readers.reader_for(Path(path)) == "recording"
    media_type = is_played and mimetypes.guess_type(path)[0]
    return FileResponse(
        file, media_type=media_type or "application/octet-stream", filename=Path(path).name
    )


@router.get("/source/picture", **_JPEG)
async def drawn(
    path: _PathQuery,
    service: Served,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
    seconds: Annotated[float, Query(ge=0, le=10**7)] = 0,
    side: Annotated[int, Query(ge=64, le=4000, description="The longest, in pixels.")] = 1600,
) -> Response:
    """A PDF's page, a picture file or a video's frame: what a citation's boxes refer to."""
    jpeg = await service.lanes.reading.run(
        lambda: to_jpeg(service.sources.picture(path, page, seconds, side), side)
    )
    return Response(jpeg, media_type="image/jpeg")
