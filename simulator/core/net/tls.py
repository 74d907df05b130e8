"""Whose certificates are trusted, for the bot and for the model. Nothing turns verification off."""

import os
import ssl
from functools import lru_cache
from pathlib import Path

from simulator.core.language import english
from simulator.errors import bad_input

# The first bytes of a binary certificate, which is what Windows exports unless told otherwise.
_DER = b"\x30\x82"


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Trusts the system's authorities (or `SSL_CERT_FILE`), and `ca_file` besides: a path, or PEM text.

    The first call reads every authority, so make it before the load starts. Callers share the result.
    """
    try:
        named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
        return _context(certificates_in(ca_file) if ca_file else None, named)
    except (OSError, ValueError):
        raise bad_input(
            "ca_file: cannot read {ca_file}. Give a file of PEM certificates.", ca_file=ca_file
        ) from None


@lru_cache(maxsize=16)
def _context(certificates: str | None, _named_by_variable: str | None) -> ssl.SSLContext:
    # On Windows this reads the system's certificate store, where a company puts its authority.
    context = ssl.create_default_context()
    # Python 3.13 added this check of form, which the authorities of many companies fail.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificates is not None:
        context.load_verify_locations(cadata=certificates)
    return context


def certificates_in(ca_file: str) -> str:
    """The PEM text, which can stand in for the path on a machine that lacks the file."""
    if "-----BEGIN" in ca_file:
        return ca_file
    data = Path(ca_file).read_bytes()
    if data.startswith(_DER):
        return ssl.DER_cert_to_PEM_cert(data)
    # PowerShell's `>` writes UTF-16.
    return data.replace(b"\0", b"").decode("ascii", "ignore")


def certificate_advice(error: BaseException | None, key: str | None, ca_file: str | None) -> str | None:
    """What to do, if a certificate caused the error. `key` is the section that takes a `ca_file`."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__
    if not error:
        return None
    if ca_file:
        return english(
            "The certificate must be in date, be for this host, and be signed by an authority "
            "in `{key}.ca_file` or in this computer's trust store.",
            key=key,
        )
    return english(
        "If your company signs its certificate, add the company's authority to this computer's trust "
        "store, or set `{setting}`.",
        setting=f"{key}.ca_file" if key else "SSL_CERT_FILE",
    )
