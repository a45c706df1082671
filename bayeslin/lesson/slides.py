"""The lesson's figures as files, which replace only the lesson's own."""

from hashlib import sha256
from pathlib import Path

from matplotlib.figure import Figure

from bayeslin._util.files import atomic_path, check_destination

# How each format writes a comment. A file ends with one that holds the hash of all before it, so
# a figure that someone has edited counts as theirs.
_COMMENTS = {".svg": "<!-- {} -->\n", ".pdf": "% {}\n"}


def _seal(content: bytes, suffix: str) -> bytes:
    return _COMMENTS[suffix].format(f"bayeslin {sha256(content).hexdigest()}").encode()


def refuse_to_replace_others(stem: Path) -> None:
    for suffix in _COMMENTS:
        if (path := check_destination(stem.with_suffix(suffix))).exists():
            whole, length = path.read_bytes(), len(_seal(b"", suffix))
            if not whole.endswith(_seal(whole[:-length], suffix)):
                raise FileExistsError(
                    f"Cannot write {path}: it exists, and is not a figure as bayeslin wrote it. "
                    "Move it, or give another folder with --figures."
                )


def save_slides(figure: Figure, stem: Path) -> None:
    # The picture has settled the layout, which would otherwise cost a second drawing per file.
    figure.set_layout_engine("none")
    for suffix in _COMMENTS:
        with atomic_path(stem.with_suffix(suffix)) as scratch:
            figure.savefig(scratch)
            content = scratch.read_bytes()
            scratch.write_bytes(content + _seal(content, suffix))
