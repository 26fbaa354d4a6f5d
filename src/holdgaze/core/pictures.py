"""The one picture loader: whatever comes in leaves upright, in RGB, on white."""

import base64
import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from pi_heif import register_heif_opener
from PIL import Image, ImageOps, UnidentifiedImageError

from holdgaze.core.errors import InputError, TooLargeError, first_line

Picture: TypeAlias = Image.Image
PictureSource: TypeAlias = str | os.PathLike[str] | bytes | Picture
PictureSources: TypeAlias = PictureSource | Sequence[PictureSource] | None

# Pillow would otherwise open anything it knows, and it hands EPS files to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")


def load_picture(source: PictureSource) -> Picture:
    """Open a file, a file's bytes or a Pillow image."""
    if isinstance(source, Picture):
        return _as_displayed(source)
    with _opened(source) as picture:
        return _as_displayed(picture)


def load_pages(path: os.PathLike[str]) -> tuple[int, Iterator[Picture]]:
    """How many pages a picture file has, and each in turn. Scanners write several to one TIFF."""
    with _opened(path) as picture:
        count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1

    def pages() -> Iterator[Picture]:
        with _opened(path) as picture:
            for page in range(count):
                if page:
                    picture.seek(page)
                yield _as_displayed(picture)

    return count, pages()


def load_pictures(sources: PictureSources) -> tuple[Picture, ...]:
    """Open none, one or several."""
    if sources is None:
        return ()
    if isinstance(sources, str | os.PathLike | bytes | Picture):
        return (load_picture(sources),)
    return tuple(load_picture(source) for source in sources)


def fingerprint(picture: Picture) -> bytes:
    """The same for the same pixels."""
    return hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).digest()


def shrink(picture: Picture, longest_side: int) -> Picture:
    """Fit `picture` inside a square, never enlarging it."""
    small = picture.copy()
    small.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return small


def to_jpeg(picture: Picture, longest_side: int) -> bytes:
    file = io.BytesIO()
    shrink(picture, longest_side).save(file, "JPEG", quality=90)
    return file.getvalue()


def to_png(picture: Picture) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def data_url(picture: Picture, longest_side: int) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(to_jpeg(picture, longest_side)).decode()


@contextmanager
def _opened(source: str | os.PathLike[str] | bytes) -> Iterator[Picture]:
    name = "The picture" if isinstance(source, bytes) else os.fspath(source)
    register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(
                io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS
            )
        with picture:
            yield picture
    except FileNotFoundError as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise TooLargeError(
            f"{name} has over {limit} million pixels. Save a smaller copy."
        ) from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not a readable picture. Save it as JPEG or PNG.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(
            f"{name} can't be read as a picture ({first_line(error)}). Save it as JPEG or PNG."
        ) from error


def _as_displayed(picture: Picture) -> Picture:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):
        # Pillow clips 16-bit grey to 8 bits, which turns a scan white.
        picture = picture.convert("I").point(lambda level: level / 257)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")
