"""Word and PowerPoint files from before 2007, which LibreOffice converts."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers.programs import libreoffice

_SECONDS = 240  # within the default `read_timeout`, which would leave LibreOffice running
# Macros never run, and a link to another file or a site is not followed.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
</item></oor:items>"""


def read(path: Path) -> Document:
    newer = "pptx" if path.suffix.lower().startswith((".pp", ".po")) else "docx"
    if not libreoffice():  # it has a newer format's suffix
        raise InputError(
            f"It is in a format from before 2007. Install LibreOffice, or save it as .{newer}."
        )
    with TemporaryDirectory(prefix="holdgaze-") as folder:
        # With a profile of its own, it doesn't hand the job to a window that the user has open.
        profile = Path(folder, "profile")
        (profile / "user").mkdir(parents=True)
        (profile / "user" / "registrymodifications.xcu").write_text(_SETTINGS)
        command = [str(libreoffice()), f"-env:UserInstallation={profile.as_uri()}", "--headless"]
        command += ["--convert-to", newer, "--outdir", folder, str(path.absolute())]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise InputError(f"LibreOffice took too long over it. Save it as .{newer}.") from error
        if not (converted := next(Path(folder).glob(f"*.{newer}"), None)):
            raise InputError(
                "LibreOffice could not convert it: it is damaged or locked with a password, or "
                f"Writer or Impress is not installed. Save it as .{newer}."
            )
        return readers.read_part(converted)
