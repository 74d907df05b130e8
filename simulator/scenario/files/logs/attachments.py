"""The URLs and copies in a log. It is other people's text, so it may name no other local file."""

import re
from typing import Any
from urllib.parse import quote

_WEB = ("http://", "https://")
# Where `export` puts its copies: NAME_files beside the export.
_EXPORTED_COPY = re.compile(r"[^/\\:~\s][^/\\:]*_files/[0-9a-f]{16}/[^/\\]+")


def files_in(listed: Any) -> tuple[list[str], int]:
    """Of an export's paths or Dify's file objects: those that can be sent again, and how many cannot."""
    items = listed.splitlines() if isinstance(listed, str) and listed[:1] != "[" else listed
    usable, left_out = [], 0
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and "transfer_method" in item and item.get("belongs_to") != "assistant":
            # Dify's own link to an upload expires within minutes.
            url = (
                item.get("remote_url") or item.get("url") if item["transfer_method"] == "remote_url" else None
            )
            if isinstance(url, str) and url.lower().startswith(_WEB):
                usable.append(url)
            else:
                left_out += 1
        elif isinstance(item, str) and (item.lower().startswith(_WEB) or _EXPORTED_COPY.fullmatch(item)):
            usable.append(item)
    return usable, left_out


def is_attachment(part: Any) -> bool:
    return isinstance(part, dict) and "text" not in part and part.get("type", "text") != "text"


def address_in(part: dict[str, Any], name: Any) -> str | None:
    """The URL or the `data:` URL in a content part. A provider's own file id can be sent nowhere else."""
    held = part.get(str(part["type"]), part.get("image_url", part))
    held = held if isinstance(held, dict) else {"url": held}
    address = held.get("url") or held.get("file_url") or held.get("file_data")
    if isinstance(held.get("data"), str) and (form := held.get("format")):
        address, name = f"data:audio/{form};base64,{held['data']}", name or f"audio.{form}"
    if not (isinstance(address, str) and address.lower().startswith((*_WEB, "data:"))):
        return None
    if address.startswith("data:") and (name := held.get("filename") or name):
        return address.replace(";", f";name={quote(str(name), safe='', errors='replace')};", 1)
    return address


def file_inputs(inputs: Any) -> dict[str, Any]:
    """Exported files of inputs, as attributes: `receipt`, then `receipt_2` for the second of a list."""
    return {
        f"{name}_{place}" if place > 1 else name: file
        for name, files in (inputs.items() if isinstance(inputs, dict) else ())
        for place, file in enumerate(files if isinstance(files, list) else [files], 1)
    }
