"""The rules of `wrong_language` against two libraries that detect languages.

`pip install py3langid lingua-language-detector`, then `python -m benchmarks.languages FOLDER`.
FOLDER is that of `benchmarks.no_answer`. Its replies are right in their language, so any other is a false
alarm. The foreign sentences are the translations of git and coreutils in /usr/share/locale.
"""

import argparse
import gettext
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import polars as pl

from benchmarks.no_answer import replies_in
from benchmarks.tables import table
from simulator.analysis.findings.kinds import wrong_language as rules
from simulator.analysis.findings.texts import is_english

_FOREIGN = ("de", "es", "fr", "it", "ko", "ru", "zh_CN")
_EACH, _SHORTEST_BYTES = 100, 80
_SURE = 0.9
# Gives `en`, `ja` or another name for each text, and None where it does not decide.
Detector = Callable[[pl.Series], list[str | None]]


def _ours(texts: pl.Series) -> list[str | None]:
    letters = rules._languages(texts, rules._FEWEST_IN_REPLY)
    english = pl.select(is_english(rules._prose(pl.lit(texts)), rules._FEWEST_COMMON_WORDS)).to_series()
    latin = {True: "en", False: "other", None: None}
    return [latin[is_it] if key == "latin" else key for key, is_it in zip(letters, english, strict=True)]


def _libraries() -> dict[str, Detector]:
    langid, lingua = import_module("py3langid.langid"), import_module("lingua")
    identifier = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)
    detector = (
        lingua.LanguageDetectorBuilder.from_all_languages().with_minimum_relative_distance(0.25).build()
    )

    def prose(texts: pl.Series) -> pl.Series:
        return pl.select(rules._prose(pl.lit(texts))).to_series()

    def by_lingua(texts: pl.Series) -> list[str | None]:
        found = map(detector.detect_language_of, prose(texts))
        return [language and language.iso_code_639_1.name.lower() for language in found]

    def by_langid(texts: pl.Series) -> list[str | None]:
        return [name if chance >= _SURE else None for name, chance in map(identifier.classify, prose(texts))]

    return {"py3langid": by_langid, "lingua": by_lingua}


def _foreign() -> pl.Series:
    found = []
    for code in _FOREIGN:
        catalogues = (gettext.translation(name, "/usr/share/locale", [code]) for name in ("git", "coreutils"))
        texts = (text for catalogue in catalogues for text in vars(catalogue)["_catalog"].values())
        plain = {text for text in texts if len(text.encode()) >= _SHORTEST_BYTES and not {*"%<-/"} & {*text}}
        found += sorted(plain)[:_EACH]
    return pl.Series(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    replies = {text: language for language, _, text, _ in replies_in(parser.parse_args().folder)}
    texts, foreign, rows = pl.Series(list(replies)), _foreign(), []
    right = [{"English": "en", "Japanese": "ja"}[language] for language in replies.values()]
    for name, detect in {"doppelsim": _ours, **_libraries()}.items():
        detect(texts)  # loads the models
        start = time.process_time()
        found = detect(texts)
        cpu = (time.process_time() - start) / len(texts) * 100_000
        alarms = sum(one not in (own, None) for one, own in zip(found, right, strict=True))
        seen = sum(one not in ("en", "ja", None) for one in detect(foreign))
        rows.append([name, f"{alarms} of {len(texts):,}", f"{seen} of {len(foreign)}", f"{cpu:,.0f} s"])
    table("Languages", ["Way", "False alarms", "Foreign sentences found", "CPU for 100,000 replies"], rows)


if __name__ == "__main__":
    main()
