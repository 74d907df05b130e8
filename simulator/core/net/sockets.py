"""What the operating system knows about a connection, and about this machine's ports."""

import select
import socket
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# Linux hands out every second port first. Past those, each connect() searches them all before it finds one.
_CROWDED_SHARE = 0.4


def is_readable(descriptor: int) -> bool:
    """Data or a close has arrived, though the event loop may not have seen it yet."""
    if sys.platform == "win32":
        return bool(select.select([descriptor], [], [], 0)[0])
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))


def unacknowledged_bytes(descriptor: int) -> int:
    """Bytes that were sent, and that the other side has not confirmed. 0 where the system does not tell."""
    if sys.platform == "linux":
        import fcntl
        import termios

        with suppress(OSError, ValueError):
            return int.from_bytes(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    return 0


def ports_are_short(connection: socket.socket) -> bool:
    """The connection got its port only after a long search. Known on Linux only."""
    with suppress(OSError, ValueError):
        if (ports := _port_range()) and (connection.getsockname()[1] - ports.start) % 2:
            fields = Path("/proc/net/sockstat").read_text().partition("TCP:")[2].split()
            in_use = sum(int(fields[fields.index(name) + 1]) for name in ("inuse", "tw"))
            return in_use > _CROWDED_SHARE * len(ports)
    return False


@cache
def _port_range() -> range | None:
    with suppress(OSError, ValueError):
        low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
        return range(low, high + 1)
    return None
