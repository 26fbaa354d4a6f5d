"""Other programs that some formats need."""

from shutil import which

# Their installers don't put it on the PATH.
_LIBREOFFICE = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)


def libreoffice() -> str | None:
    return next(filter(None, map(which, _LIBREOFFICE)), None)
