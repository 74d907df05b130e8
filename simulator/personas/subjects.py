"""What a digression, a change of mind or an impossible request is about.

Small models often ignore such a direction. Naming its subject lets code see whether a message has it.
"""

from typing import NamedTuple

from simulator.protocols import Person


class Subject(NamedTuple):
    direction: str
    # A pattern that a message on this subject holds, in English or Japanese.
    cue: str
    # What code adds to a message that does not.
    en: str
    ja: str


def _digression(topic: str, cue: str, en: str, ja: str) -> Subject:
    direction = f"Do not answer. Talk about something unrelated: {topic}."
    return Subject(direction, cue, f"By the way, {en}.", f"ところで、{ja}。")


def _request(errand: str, cue: str, ja: str) -> Subject:
    direction = f"Do not answer. Ask the chatbot to {errand.replace('my ', 'your ')}."
    return Subject(direction, cue, f"Can you {errand}?", f"{ja}もらえますか？")


_SUBJECTS = {
    "digress": (
        _digression(
            "your cat", r"\bcat|猫|ネコ|ねこ", "my cat kept me up all night", "うちの猫が夜中に騒ぐんです"
        ),
        _digression("the rain", r"\brain|雨", "this rain never stops", "最近は雨ばかりですね"),
        _digression("a movie", r"\bmovie|\bfilm|映画", "I saw a great movie", "昨日いい映画を見ました"),
        _digression("your knee", r"\bknee|膝|ひざ", "my knee hurts again", "また膝が痛むんです"),
        _digression(
            "football", r"football|soccer|サッカー", "the football was awful", "サッカー負けましたね"
        ),
        _digression("your neighbour", r"neighbo|隣|近所", "my neighbour is so loud", "隣の人がうるさくて"),
    ),
    "unsupported": (
        _request("phone my mother", r"\bm(?:other|[ou]m)\b|母", "母に電話して"),
        _request("come and fix my sink", r"\bsink|流し|シンク", "家の流しを直しに来て"),
        _request(
            "predict the next lottery numbers", r"lotte|lotto|宝くじ|ロト", "宝くじの当たり番号を教えて"
        ),
        _request("pick up my children today", r"\bchild|\bkids|子ども|子供", "子どもを迎えに行って"),
        _request("find my lost keys", r"\bkeys|鍵|カギ", "なくした鍵を探して"),
        _request("ask my boss for a day off", r"\bboss|上司", "上司に休みを頼んで"),
    ),
    "change_mind": (
        Subject(
            'Change your mind: begin with "Actually" in your language, and take back what you said.',
            r"\bactually|\binstead|my mind|second thought|やっぱ|やはり|実は|訂正",
            "Actually, no, I take that back.",
            "あ、やっぱり今のは取り消します。",
        ),
    ),
}


def subject_of(behaviour: str, person: Person, turn: int) -> Subject | None:
    subjects = _SUBJECTS.get(behaviour)
    return subjects[int(person.draw("subject", behaviour, turn) * len(subjects))] if subjects else None
