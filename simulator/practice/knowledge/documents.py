"""The knowledge base of a made-up company. Each passage is a heading and its sentences."""

from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

_Documents = dict[str, dict[str, tuple[str, ...]]]


class Passage(NamedTuple):
    document: str
    position: int
    heading: str
    sentences: tuple[str, ...]
    content: str


class Library(NamedTuple):
    name: str
    passages: list[Passage]
    outdated: str  # the document that should be switched off
    # What an embedding would know: people's words for those of the documents.
    synonyms: dict[str, str]


def id_of(*names: object) -> str:
    return str(uuid5(NAMESPACE_URL, repr(names)))


def _passages(form: str, space: str, documents: _Documents) -> list[Passage]:
    return [
        Passage(document, position, heading, sentences, form.format(heading, space.join(sentences)))
        for document, sections in documents.items()
        for position, (heading, sentences) in enumerate(sections.items(), 1)
    ]


_ENGLISH: _Documents = {
    "handbook-2026.md": {
        "Annual leave": (
            "New employees get 10 days of annual leave.",
            "Request annual leave 3 working days in advance.",
        ),
        "Remote work": (
            "Remote work is allowed on up to 3 days a week.",
            "The remote work allowance is $30 a month.",
        ),
        "Business trips": (
            "The daily allowance on a business trip is $45.",
            "The hotel limit on a business trip is $160 a night.",
            "The deadline for expenses is 5 days after you return.",
        ),
        "Salary": (
            "Your salary is paid on the 25th of each month.",
            "Salary statements are kept in the HR portal for 24 months.",
        ),
        "Overtime": ("The overtime limit is 45 hours a month.", "The overtime premium is 25%."),
        "Change of address": ("The deadline to report a change of address is 14 days after you move.",),
        "Health check": ("The company pays up to $200 for a health check each year.",),
    },
    "family-and-conduct.md": {
        "Parental leave": (
            "To apply for parental leave, first talk to your manager, then fill in the form in the portal, "
            "send a copy of the birth certificate to HR, sign the benefit claim that HR sends back to you, "
            "and meet your manager again 30 days before you return.",
            "Parental leave lasts up to 12 months.",
        ),
        "Wedding leave": ("Wedding leave lasts 5 days.",),
        "Harassment": ("To report harassment, call extension 7700.", "You need not give your name."),
    },
    "travel-rules-2021.md": {
        "Business trip allowance": ("The daily allowance on a business trip is $20.",),
        "Business trip hotel": ("The hotel limit on a business trip is $90 a night.",),
    },
}
_JAPANESE: _Documents = {
    "人事ハンドブック2026.md": {
        "有給休暇": ("新入社員の有給休暇は10日です。", "有給休暇の申請は3営業日前までに行います。"),
        "在宅勤務": ("在宅勤務は週3日まで利用できます。", "在宅勤務の毎月の手当は3,000円です。"),
        "出張": (
            "出張の日当は4,500円です。",
            "出張の宿泊費の上限は12,000円です。",
            "精算の期限は、戻ってから5日です。",
        ),
        "給与": ("給与の支給日は毎月25日です。", "給与明細の保存期間は24か月です。"),
        "残業": ("残業の上限は月45時間です。", "残業の割増率は25%です。"),
        "住所変更": ("住所変更の届出の期限は、転居後14日です。",),
        "健康診断": ("健康診断の費用は、会社が20,000円まで負担します。",),
    },
    "育児と服務の手引き.md": {
        "育児休業": (
            "育児休業の手続きは、まず上長に相談し、人事ポータルで申出書を出し、母子健康手帳の写しを人事部へ送り、"
            "届いた給付金の書類に署名して返し、復職の30日前に面談を受ける、という流れです。",
            "育児休業の期間は最長12か月です。",
        ),
        "結婚休暇": ("結婚休暇は5日です。",),
        "ハラスメント": ("ハラスメントの相談窓口は内線7700です。", "名前を言わなくてもかまいません。"),
    },
    "出張旅費規程2021.md": {
        "出張の日当": ("出張の日当は2,000円です。",),
        "出張の宿泊費": ("出張の宿泊費の上限は8,000円です。",),
    },
}

LIBRARIES = {
    "en": Library(
        "HR rules",
        _passages("{}: {}", " ", _ENGLISH),
        "travel-rules-2021.md",
        {"from home": "remote", "money": "allowance", "getting married": "wedding", "time off": "leave"},
    ),
    "ja": Library(
        "人事規程",
        _passages("【{}】{}", "", _JAPANESE),
        "出張旅費規程2021.md",
        {"家で働く": "在宅勤務", "お金": "手当", "入籍": "結婚", "お休み": "休暇"},
    ),
}
