"""Token counts and prices as Dify and OpenAI-compatible servers report them."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
_OTHER_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}


class Usage(msgspec.Struct, gc=False):
    prompt_tokens: _Tokens | None = None
    completion_tokens: _Tokens | None = None
    total_tokens: _Tokens | None = None
    total_price: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    currency: str | None = None

    @property
    def billed_tokens(self) -> int:
        """Gemini and xAI count reasoning in the total only."""
        return max(self.total_tokens or 0, (self.prompt_tokens or 0) + (self.completion_tokens or 0))

    @property
    def billed_split(self) -> tuple[int, int] | None:
        """The tokens at the input price and at the output price, if the counts tell."""
        prompt = self.prompt_tokens
        if prompt is None and self.total_tokens and self.completion_tokens is not None:
            prompt = self.billed_tokens - self.completion_tokens
        if prompt is None or (self.completion_tokens is None and not self.total_tokens):
            return None
        return prompt, self.billed_tokens - prompt


def usage_in(value: Any) -> Usage | None:
    """An odd field is left out: it is no reason to fail a good reply, or to lose the other counts."""
    if not (value and isinstance(value, dict)):
        return None
    if "prompt_tokens" in value:
        try:
            return msgspec.convert(value, Usage, strict=False)
        except ValueError:
            pass
    sound = {}
    for name in Usage.__struct_fields__:
        if (field := value.get(name, value.get(_OTHER_NAMES.get(name)))) is not None:
            with suppress(ValueError):
                sound[name] = getattr(msgspec.convert({name: field}, Usage, strict=False), name)
    return Usage(**sound) if any(count is not None for count in sound.values()) else None
