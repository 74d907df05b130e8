"""The {role, content} history that clients of the stateless APIs send with each request."""

import msgspec


class ContentPart(msgspec.Struct):
    text: str = ""


class Message(msgspec.Struct):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


def user_texts(history: list[Message]) -> list[str]:
    return [message.text for message in history if message.role == "user"]
