import msgspec

from simulator.core.language import plain


def as_data(record):
    """As JSON has it."""
    return msgspec.to_builtins(record, enc_hook=plain)
