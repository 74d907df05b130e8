"""The text of the documents that a bot answers from: Markdown, text, PDF and Word."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simulator.core.language import about, english, english_plural
from simulator.errors import InputError, bad_input
from simulator.scenario.files.columns import MAX_UNPACKED_BYTES
from simulator.scenario.files.text import read_bytes, read_text

MOST_CHARS = 20_000_000
# A scan often has a page number or a stamp as text.
_LEAST_LETTERS_ON_A_PAGE = 20
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Not furigana, moved text in its old place, or the second copy of a text box.
_SHOWN = "[not(ancestor::w:rt or ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])]"

OnNotice = Callable[[str], None]


class Document(NamedTuple):
    name: str
    # Markdown, with an empty line between paragraphs.
    text: str


def read_documents(paths: Sequence[Path], encoding: str | None, on_notice: OnNotice) -> list[Document]:
    """A file that is named must be readable. In a folder, one that is not is left out with a notice."""
    files: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        for file in _files_in(path, on_notice) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), (file, file == path))
    documents, size = [], 0
    for file, is_named in files.values():
        try:
            documents.append(Document(file.name, _text_of(file, encoding, on_notice)))
        except InputError as error:
            if is_named:
                raise
            on_notice(english("Left out: {problem}", problem=error))
            continue
        refuse_past_limit(size := size + len(documents[-1].text))
    if not documents:
        empty = english("holds no Markdown, text, PDF or Word file that can be read. Name another folder.")
        raise InputError(about(paths[0], empty))
    return documents


def refuse_past_limit(chars: int) -> None:
    if chars > MOST_CHARS:
        raise bad_input(
            "The documents are over the limit of {most:,} characters. Use fewer.", most=MOST_CHARS
        )


def _files_in(folder: Path, on_notice: OnNotice) -> Iterator[Path]:
    others: Counter[str] = Counter()
    for file in sorted(folder.rglob("*")):
        # Word keeps a ~$ file beside a document that is open.
        if not file.is_file() or any(p.startswith((".", "~$")) for p in file.relative_to(folder).parts):
            continue
        if file.suffix.lower() in (".md", ".markdown", ".txt", ".pdf", ".docx"):
            yield file
        else:
            others[file.suffix.lower() or file.name] += 1
    if others:
        left_out = english_plural(
            "{n:,} file of another kind is left out ({kinds}).",
            "{n:,} files of other kinds are left out ({kinds}).",
            others.total(),
            kinds=", ".join(kind for kind, _ in others.most_common(8)),
        )
        on_notice(about(folder, left_out))


def _text_of(file: Path, encoding: str | None, on_notice: OnNotice) -> str:
    match file.suffix.lower():
        case ".md" | ".markdown" | ".txt":
            text = read_text(file, encoding=encoding)
        case ".pdf":
            text = _from_pdf(file, on_notice)
        case ".docx":
            text = _from_word(file)
        case _:
            read_bytes(file)
            kind = english("is not a kind of document that can be read. Save it as .docx, PDF or text.")
            raise InputError(about(file, kind))
    if not re.search(r"\w", text):
        raise InputError(about(file, english("holds no text. Choose another file.")))
    return text


def _from_pdf(file: Path, on_notice: OnNotice) -> str:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(read_bytes(file)) as pdf:
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
    except pypdfium2.PdfiumError:
        damaged = english("is not a PDF, or is damaged or has a password. Save it again without a password.")
        raise InputError(about(file, damaged)) from None
    empty = sum(len(re.findall(r"\w", page)) < _LEAST_LETTERS_ON_A_PAGE for page in pages)
    if empty == len(pages):
        scan = english("has no text, only pictures, as a scan does. Run OCR on it, or use the original file.")
        raise InputError(about(file, scan))
    if empty:
        some = english(
            "{empty:,} of its {pages:,} pages have almost no text. Pictures and scans are not read.",
            empty=empty,
            pages=len(pages),
        )
        on_notice(about(file, some))
    # These two stand for a hyphen at the end of a line.
    return re.sub("[\x02\ufffe]", "", "\n\n".join(pages)).replace("\r\n", "\n")


def _from_word(file: Path) -> str:
    import docx
    from docx.opc.exceptions import OpcError

    data = io.BytesIO(read_bytes(file))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(about(file, english("is too large once it is unpacked. Split it.")))
        document = docx.Document(data)
    except (zipfile.BadZipFile, zlib.error, OpcError, KeyError, ValueError, SyntaxError, RuntimeError):
        damaged = english(
            "is not a Word file, or is damaged or has a password. Save it again as .docx without a password."
        )
        raise InputError(about(file, damaged)) from None
    levels = {
        style.style_id: int(level[1])
        for style in document.styles
        if (level := re.fullmatch("Heading ([1-6])", style.name or ""))
    }
    blocks = []
    # The library's own list of paragraphs misses tracked insertions, text boxes and content controls.
    for block in document.element.body.xpath("(.//w:p | .//w:tbl)[not(ancestor::w:tbl or ancestor::w:p)]"):
        if block.tag == f"{_WORD}tbl":
            rows = (row.iterchildren(f"{_WORD}tc") for row in block.iterchildren(f"{_WORD}tr"))
            blocks.append("\n".join(f"| {' | '.join(map(_words_in, row))} |" for row in rows))
        else:
            blocks.append(f"{'#' * levels.get(block.style, 0)} {_words_in(block)}".strip())
    return "\n\n".join(filter(None, blocks))


def _words_in(element: Any) -> str:
    parts = element.xpath(f"(.//w:t | .//w:r/w:tab | .//w:br | .//w:p){_SHOWN}")
    return "".join(part.text or "" if part.tag == f"{_WORD}t" else " " for part in parts).strip()
