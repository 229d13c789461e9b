"""Getting POLAR and pretrained models."""

import shutil
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from tailfold.errors import UserError
from tailfold.progress import progress

POLAR_COMMIT = "43789fdb3464199e7480752f2ce521c697ce722f"
POLAR_URL = f"https://raw.githubusercontent.com/Polar-SemEval/data-public/{POLAR_COMMIT}"
POLAR_NOTICE = (
    "POLAR was collected and labelled by the organisers and annotators of SemEval-2026 Task 9. "
    "It contains hate speech. Its README says CC BY 4.0, and its LICENSE.txt CC BY-NC-SA 4.0."
)


def polar_checksums() -> dict[str, str]:
    lines = (files("tailfold.presets") / "polar.sha256").read_text("utf-8").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def fetch_files(checksums: dict[str, str], source: str | Path, target: Path) -> None:
    """Copy from a folder or URL. `target` appears only once every file has passed its check."""
    present = [name for name in checksums if (target / name).exists()]
    for name in present:
        if sha256((target / name).read_bytes()).hexdigest() != checksums[name]:
            raise UserError(f"{target / name} has been changed; move it away, and fetch again")
    missing = [name for name in checksums if name not in present]
    with TemporaryDirectory() as scratch, progress("fetching", len(missing), "file") as bar:
        for name in missing:
            content = _read(source, name)
            if sha256(content).hexdigest() != checksums[name]:
                raise UserError(
                    f"{source}/{name} is not the published file: its checksum differs. "
                    "For data of your own, set data.path instead"
                )
            copy = Path(scratch, name)
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(content)
            bar.update()
        Path(scratch).chmod(0o755)  # copytree hands this mode on
        shutil.copytree(scratch, target, dirs_exist_ok=True)


def _read(source: str | Path, name: str) -> bytes:
    try:
        if isinstance(source, Path):
            return (source / name).read_bytes()
        with urlopen(f"{source}/{name}", timeout=60) as response:
            return bytes(response.read())
    except OSError as error:
        raise UserError(
            f"cannot get {source}/{name} ({error}); --from takes a folder that holds a copy "
            "of Polar-SemEval/data-public on GitHub"
        ) from None
