"""What happens to a message's files before the message is sent and timed."""

from collections.abc import Sequence

from simulator.errors import BotError
from simulator.protocols import Attachment, Session, Uploads


async def upload(session: Session, files: Sequence[Attachment], uploads: Uploads) -> BotError | None:
    """Returns the bot's refusal, if any. A session with no `upload` sends its files inside the message."""
    if not hasattr(session, "upload"):
        uploads.files = [file.as_sent() for file in files]
        return None
    try:
        await session.upload(files, uploads)
    except BotError as error:
        return error.with_traceback(None)
    return None
