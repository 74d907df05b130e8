"""The values that set one conversation's person apart, and whether the bot was sent them."""

import json

import polars as pl

from simulator.analysis.compare.replays import stored_personas
from simulator.scenario.template import fill_text, fold, placeholders
from simulator.scenario.values import as_text
from simulator.store.run import Run

_SAMPLE = 500


def personal_values(
    run: Run, target: str, *, only_sent: bool = False, where: pl.Expr | bool = True
) -> pl.DataFrame:
    """`conversation`, `field`, `value` and `since`, for each name, attribute, fact and input.

    `since` is the conversation's start if the target's settings send the value, as an input does.
    Otherwise it is null: the bot learns the value only if the person says it.
    """
    settings = run.manifest.scenario.get("targets") or {target: run.manifest.scenario.get("target")}
    sent = set(placeholders(settings.get(target)))
    people = run.scan("conversations").filter(where, target=target)
    some = people.head(_SAMPLE).select("attributes").drop_nulls().unique(maintain_order=True).collect()
    names = dict.fromkeys(name for text in some["attributes"] for name in json.loads(text))
    values = {"name": pl.col("persona")} | _facts(run) | {fold(name): _attribute(name) for name in names}
    # An input may join several values, or add digits of its own.
    for name, template in ((settings.get(target) or {}).get("inputs") or {}).items():
        used = set(placeholders(template))
        if isinstance(template, str) and used and used <= values.keys():
            pieces = fill_text(template, {one: f"\0{one}\0" for one in used}).split("\0")
            if len(pieces) > 3 or pieces[0] or pieces[-1]:
                filled = (values[piece] if n % 2 else pl.lit(piece) for n, piece in enumerate(pieces))
                values[f"input {name}"] = pl.concat_str(filled)
                sent.add(f"input {name}")
    fields = [field for field in values if field in sent or not only_sent]
    wide = people.select(
        "conversation", "started_at", *(values[field].alias(f":{field}") for field in fields)
    ).collect()
    rows = wide.select("conversation", field=pl.lit(""), value=pl.lit(""), since="started_at").clear()
    since = pl.col("started_at")
    parts = (
        wide.select(
            "conversation", field=pl.lit(field), value=f":{field}", since=pl.when(field in sent).then(since)
        )
        for field in fields
    )
    return pl.concat([rows, *parts]).drop_nulls("value")


def _attribute(name: str) -> pl.Expr:
    key = pl.escape_regex(json.dumps(name, ensure_ascii=False))
    found = pl.col("attributes").str.extract(rf'[{{,] ?{key}: ?("(?:[^"\\]|\\.)*"|-?[0-9][0-9.]*)')
    return found.str.strip_chars('"')


def _facts(run: Run) -> dict[str, pl.Expr]:
    by_field: dict[str, dict[str, str]] = {}
    for persona in stored_personas(run):
        for name, value in persona.get("facts", {}).items() if persona.get("name") else ():
            by_field.setdefault(fold(name), {})[persona["name"]] = str(as_text(value))
    return {
        field: pl.col("persona").replace_strict(values, default=None, return_dtype=pl.String)
        for field, values in by_field.items()
    }
