"""What the staff ask the help desk, and the right answers."""

from typing import Any

from simulator.practice.knowledge.documents import LIBRARIES

# The question, its answer, its topic, and which of the documents has it.
_QUESTIONS = {
    "en": (
        ("How many days of annual leave do new employees get?", "10 days", "Leave", 0),
        ("How far in advance do I request annual leave?", "3 working days", "Leave", 0),
        ("How long is wedding leave?", "5 days", "Leave", 1),
        ("How long does parental leave last?", "12 months", "Leave", 1),
        ("How do I apply for parental leave, and when do I meet my manager?", "30 days", "Leave", 1),
        ("How many days a week is remote work allowed?", "3 days", "Remote work", 0),
        ("How much is the remote work allowance?", "$30", "Remote work", 0),
        ("Do I get money if I work from home?", "$30", "Remote work", 0),
        ("What is the daily allowance on a business trip?", "$45", "Business trips", 0),
        ("What is the deadline for business trip expenses?", "5 days", "Business trips", 0),
        ("On which day is my salary paid?", "25th", "Salary", 0),
        ("How long are salary statements kept?", "24 months", "Salary", 0),
        ("What is the overtime limit?", "45 hours", "Overtime", 0),
        ("What is the deadline to report a change of address?", "14 days", "Procedures", 0),
        ("How much does the company pay for a health check?", "$200", "Procedures", 0),
        ("Which extension do I call to report harassment?", "7700", "Procedures", 1),
        ("Is there a gym subsidy?", "none", "Not in the rules", None),
    ),
    "ja": (
        ("新入社員の有給休暇は何日ですか？", "10日", "休暇", 0),
        ("有給休暇の申請はいつまでですか？", "3営業日前", "休暇", 0),
        ("結婚休暇は何日ですか？", "5日", "休暇", 1),
        ("育児休業の期間はどれくらいですか？", "12か月", "休暇", 1),
        ("育児休業の手続きで、面談はいつですか？", "30日前", "休暇", 1),
        ("在宅勤務は週に何日まで利用できますか？", "週3日", "在宅勤務", 0),
        ("在宅勤務の手当はいくらですか？", "3,000円", "在宅勤務", 0),
        ("家で働くとお金はいくらもらえますか？", "3,000円", "在宅勤務", 0),
        ("出張の日当はいくらですか？", "4,500円", "出張", 0),
        ("出張の精算の期限はいつですか？", "5日", "出張", 0),
        ("給与の支給日はいつですか？", "25日", "給与", 0),
        ("給与明細の保存期間はどれくらいですか？", "24か月", "給与", 0),
        ("残業の上限は何時間ですか？", "45時間", "残業", 0),
        ("住所変更の届出の期限はいつですか？", "14日", "手続き", 0),
        ("健康診断の費用はいくらまで負担してもらえますか？", "20,000円", "手続き", 0),
        ("ハラスメントの相談窓口の内線は？", "内線7700", "手続き", 1),
        ("スポーツジムの補助はありますか？", "none", "規程にないこと", None),
    ),
}
# A name, a first message, and a second one with its answer. The first person's leaves out its subject.
_PEOPLE = {
    "en": (
        ("Follows up", "Tell me about business trips.", "And what is the deadline?", "5 days"),
        ("Checks their leave", "How long is wedding leave?", "How much leave do I have left?", None),
    ),
    "ja": (
        ("続けて尋ねる人", "出張について教えてください。", "その期限はいつですか？", "5日"),
        ("残日数を調べる人", "結婚休暇は何日ですか？", "私の有給の残日数は？", None),
    ),
}


def knowledge_scenario(lang: str) -> dict[str, Any]:
    """The keys of a scenario that belong to this app. Add the target's `url` and `api_key`, and a load."""
    documents = list(dict.fromkeys(passage.document for passage in LIBRARIES[lang].passages))
    return {
        "language": lang,
        "target": {"inputs": {"employee_id": "E{{ employee }}"}},
        "questions": [
            {"ask": ask, "answer": answer, "topic": topic}
            | ({} if place is None else {"source": documents[place]})
            for ask, answer, topic, place in _QUESTIONS[lang]
        ],
        "personas": [
            {"name": name, "script": [first, {"say": second, "answer": answer} if answer else second]}
            for name, first, second, answer in _PEOPLE[lang]
        ],
        "population": {"employee": {"range": [10000, 99999]}},
    }
