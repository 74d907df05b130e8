"""The summary's lines on diversity."""

from simulator.analysis.figures.diversity import HUMAN_FIGURES, USUAL_MEDIAN_LENGTH
from simulator.analysis.figures.subjects import FEWEST
from simulator.analysis.model import Diversity, Spread
from simulator.core.language import tr, translate
from simulator.core.metrics import FIGURES
from simulator.views.names import ending_name, listed
from simulator.views.text import number, percent


def diversity_line(diversity: Diversity) -> str | None:
    """Each figure with its range in the corpora of real people. None if no message was sent."""
    if not diversity.message_length.n:
        return None
    people = [corpus for corpus in HUMAN_FIGURES if corpus.unit == diversity.unit]
    parts = []
    for name in ("distinct_2", "compression"):
        if (value := getattr(diversity, name)) is not None:
            label, theirs = FIGURES[f"diversity.{name}"].label, [getattr(corpus, name) for corpus in people]
            parts.append(
                tr(
                    "{label} {value:.2f} (people {low:.2f}-{high:.2f})",
                    label=translate(label).lower(),
                    value=value,
                    low=min(theirs),
                    high=max(theirs),
                )
            )
    length = {"median": number(diversity.message_length.p50), "usual": USUAL_MEDIAN_LENGTH[diversity.unit]}
    parts.append(
        tr("median {median} words (people {usual})", **length)
        if diversity.unit == "words"
        else tr("median {median} chars (people {usual})", **length)
    )
    parts.append(tr("{share} duplicates", share=percent(diversity.duplicate_rate)))
    return listed(parts)


def topics_line(diversity: Diversity) -> str | None:
    asked, courses = diversity.asked, diversity.courses
    if not (asked and courses and asked.conversations >= FEWEST):
        return None
    return tr(
        "different things asked: {asked:,}; different courses: {courses:,} (in {n:,} conversations)",
        asked=asked.distinct,
        courses=courses.distinct,
        n=asked.conversations,
    )


def over_represented(diversity: Diversity, most: int | None = None) -> list[str]:
    """Up to `most` questions, and then the course."""
    asked, courses = (spread or Spread(0, 0, {}, []) for spread in (diversity.asked, diversity.courses))
    return [
        *(asked_share(asked, name) for name in asked.over_represented[:most]),
        *(course_share(courses, name) for name in courses.over_represented),
    ]


def asked_share(asked: Spread, name: str) -> str:
    return tr("{share} asked “{ask}”", share=percent(asked.commonest[name]), ask=name)


def course_share(courses: Spread, name: str) -> str:
    routes, arrow, ending = name.rpartition(" → ")
    course = routes + arrow + ending_name(ending)
    return tr("{share} took the course “{course}”", share=percent(courses.commonest[name]), course=course)
