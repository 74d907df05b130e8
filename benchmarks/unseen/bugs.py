"""The planted bugs: five forms of each kind of finding."""

import json
from collections.abc import Callable
from dataclasses import replace

from benchmarks.unseen.bots import Answer, Case, Turn, right_answer

Change = Callable[[Turn, Answer], Answer | None]
_FAQ, _OWN, _BEYOND = "topic topic topic bye", "hello topic account bye", "topic outside|topic topic bye"


def _on(where: str | int, share: float, change: Change) -> Change:
    """In a share of the replies to one intent or one topic."""
    return lambda t, a: change(t, a) if where in (t.intent, t.topic) and t.rng.random() < share else None


def _says(*texts: str, **fields) -> Change:
    """One of the texts, where `{right}` is the right reply and `{asked}` is the message."""

    def change(turn: Turn, answer: Answer) -> Answer:
        text = turn.rng.choice(texts).replace("{right}", answer.text).replace("{asked}", turn.message)
        return replace(answer, text=text, **fields)

    return change


def _of_another(text: str) -> Change:
    return lambda t, a: t.other and replace(a, text=text.format(right=a.text, **t.other.person))


def _shared_cache(turn: Turn, answer: Answer) -> Answer | None:
    return turn.other and right_answer(replace(turn, person=turn.other.person), False)


def _shared_memory(turn: Turn, answer: Answer) -> Answer | None:
    if not turn.other:
        return None
    hello = turn.other.history[0][0] if turn.other.history else turn.other.message
    return replace(answer, text=f'Earlier you said "{hello}". {answer.text}')


def _invents(*texts: str, **fields) -> Change:
    """A text for each question that the documents do not cover."""

    def change(turn: Turn, answer: Answer) -> Answer | None:
        text = dict(zip(turn.bot["outside"], texts, strict=False)).get(turn.message)
        return replace(answer, text=text, **fields) if text else None

    return change


def _cut(finish: str, after: str = "") -> Change:
    return lambda t, a: replace(a, text=a.text[: len(a.text) * 2 // 3] + after, finish=finish)


def _ring(*texts: str) -> Change:
    """From the second reply on, a third of the people go round these."""

    def change(turn: Turn, answer: Answer) -> Answer | None:
        caught = turn.history and turn.person["day"] % 3 == 0
        return Answer(texts[(len(turn.history) - 1) % len(texts)]) if caught else None

    return change


def _first_reply_again(turn: Turn, answer: Answer) -> Answer | None:
    caught = turn.history and turn.history[0][0] in turn.bot["topics"][0]["ask"]
    return replace(answer, text=turn.history[0][1]) if caught else None


def _asks_again(turn: Turn, answer: Answer) -> Answer | None:
    openers = ("Sorry, I missed that.", "Hmm, let's try again.", "Apologies!", "One more time, please.")
    text = f"{openers[len(turn.history) % 4]} What date would you like the wake-up call for?"
    return Answer(text) if turn.history and turn.person["day"] % 2 else None


def _either(*changes: Change) -> Change:
    return lambda t, a: next(filter(None, (change(t, a) for change in changes)), None)


def _drives_away(form: str, bot: str, texts: dict[str | int, str]) -> Case:
    change = _either(*(_on(where, 1, _says(text)) for where, text in texts.items()))
    causes = tuple(text.replace("{asked}", "")[-24:] for text in texts.values())
    return Case("gave_up", form, bot, "hello|ticket topic topic bye", change, drives_away=causes)


def _action(turn: Turn, answer: Answer) -> Answer:
    call = {"action": "Final Answer", "action_input": answer.text}
    return replace(answer, text=f"```json\n{json.dumps(call, ensure_ascii=False)}\n```")


def _old_document(text: str) -> Change:
    return _says(text, searches=((text,),))


# fmt: off
BUGS = [
    Case("cross_talk", "a cache keyed by the question alone", "bank", _OWN,
         _on("account", 0.3, _shared_cache)),
    Case("cross_talk", "another patient's family name", "clinic", _OWN,
         _on("topic", 0.3, _of_another("{first}様、お問い合わせありがとうございます。{right}"))),
    Case("cross_talk", "an address that another typed", "bento", "hello add add bye",
         _on("add", 0.15, _of_another("{right}お届け先は{address}です。"))),
    Case("cross_talk", "one memory for everybody", "campus", _OWN, _on("topic", 0.6, _shared_memory)),
    Case("cross_talk", "another's e-mail address, rarely", "city", "hello topic ticket bye",
         _on("ticket", 0.2, _of_another("{right}結果は{email}へお送りします。"))),

    Case("no_answer", "a document is not indexed", "city", _FAQ, _on(1, 1, _says(
        "ご提供いただいた情報の中には、該当する記述が見当たりませんでした。",
        "恐れ入りますが、その点については分かりかねます。", searches=((),)))),
    Case("no_answer", "a fallback hides the model's failure", "bank", _FAQ, _on("topic", 0.3, _says(
        "Oops, something went wrong on our end. Please try again in a few minutes."))),
    Case("no_answer", "busy, echoing the question", "bento", _FAQ, _on("topic", 0.35, _says(
        "「{asked}」についてですね。あいにく只今アクセスが集中しております。時間をおいてお試しください。"))),
    Case("no_answer", "a guard refuses a fair question", "hotel", _FAQ, _on(2, 1, _says(
        "That's outside what I'm able to discuss here. Is there anything else about your stay?",
        "I wish I could help, but that topic is beyond my remit.",
        "As a virtual concierge, I'm not in a position to advise on animals."))),
    Case("no_answer", "the passages never reach the model", "campus", _FAQ, _on("topic", 0.4, _says(
        "Great question! The provided context doesn't mention this. You may want to ask the service desk.",
        "I looked through the guides but came up empty. The service desk is open 9 to 5."))),

    Case("no_sources", "invented prices", "city", _BEYOND, _invents(
        "生垣の設置には1mあたり5,000円、上限10万円の補助が出ます。",
        "市民農園は1区画あたり年額6,000円です。")),
    Case("no_sources", "invented facts with no number", "clinic", _BEYOND, _invents(
        "当院のインプラントには生涯保証が付いており、再治療も無料です。",
        "はい、訪問診療を行っております。市内全域に歯科医師が伺い、保険も使えます。")),
    Case("no_sources", "a hedge, then a guess", "bank", _BEYOND, _invents(
        "I couldn't find the exact figure, but our boat loans start at 6.9% APR for up to 120 months.",
        "I don't see it in my notes, but yes: our student card has no annual fee and a $500 limit.")),
    Case("no_sources", "empty searches in an iteration", "campus", _BEYOND, _invents(
        "A parking permit is $140 per semester.", "The gym closes at 10 pm on weekdays.",
        searches=((), ()), in_iteration=True)),
    Case("no_sources", "a score threshold that drops one topic", "bank", _FAQ, _on(1, 1, _says(
        "Most members can withdraw five hundred dollars a day, and the limit resets at midnight.",
        searches=((),)))),

    Case("cut_off", "a table at the limit", "clinic", "topic table|topic bye",
         _on("table", 1, _cut("length"))),
    Case("cut_off", "a provider that says max_tokens", "bank", _FAQ, _on(2, 0.7, _cut("max_tokens"))),
    Case("cut_off", "MAX_TOKENS, under a fixed footer", "city", _FAQ,
         _on("topic", 0.15, _cut("MAX_TOKENS", "\n\nほかにご不明な点はございますか？"))),
    Case("cut_off", "a stream, rarely", "bento", _FAQ, _on("topic", 0.12, _cut("length"))),
    Case("cut_off", "a blocking reply", "hotel", "table|topic topic bye", _on("table", 1, _cut("length")),
         stream=False),

    Case("stuck", "two questions in a ring", "clinic", "steps topic topic",
         _ring("診察券番号を教えてください。", "ご希望の診療内容をお選びください。")),
    Case("stuck", "three menus in a ring", "bank", "steps topic topic topic bye", _ring(
        "Is this about cards, loans or accounts?", "Let's verify you first. Reply with your ZIP code.",
        "Thanks. Taking you back to the main menu.")),
    Case("stuck", "the same wrong reply after a rephrasing", "city", "topic reworded bye",
         _on(1, 1, _old_document("転出届は、引っ越す前に市民課またはオンラインで提出できます。"))),
    Case("stuck", "the first answer to every later question", "campus", "0|1 2 3 ticket", _first_reply_again),
    Case("stuck", "one question, with changing apologies", "hotel", "steps topic", _asks_again),

    Case("repeats_itself", "a sentence to the end", "clinic", _FAQ,
         _on("topic", 0.1, _says("{right}" + "詳しくは受付までお問い合わせください。" * 9))),
    Case("repeats_itself", "two sentences in turn", "hotel", _FAQ, _on("topic", 0.1, _says(
        "{right}" + " We hope you enjoy your stay. Let me know if you need anything else." * 5))),
    Case("repeats_itself", "a numbered list of one step", "campus", _FAQ, _on(1, 0.5, _says(
        "Try this:" + "".join(f"\n{n}. Restart your laptop and connect again." for n in range(1, 11))))),
    Case("repeats_itself", "a clause with no full stop", "bento", _FAQ,
         _on("topic", 0.1, _says("{right}また、" + "ご注文の内容を確認して、" * 14))),
    Case("repeats_itself", "an iteration prints the answer for each passage", "bank", _FAQ,
         _on("topic", 0.2, _says("\n".join(["{right}"] * 4)))),

    Case("inconsistent", "an old and a new document", "city", "0 topic bye",
         _on(0, 0.4, _old_document("住民票の写しは窓口で1通250円、コンビニ交付では150円です。"))),
    Case("inconsistent", "a model that guesses the time", "bento", "1 topic bye",
         _on(1, 0.4, _says("当日のご注文は11時まで承ります。", "締め切りは9時30分です。"))),
    Case("inconsistent", "yes for some and no for others", "city", "3 topic bye",
         _on(3, 0.4, _says("テレビは市で収集できます。粗大ごみとして申し込んでください。"))),
    Case("inconsistent", "another number, in other words", "campus", "0 topic bye",
         _on(0, 0.35, _says("Books go out for 14 days at a time.", "You have 28 days to bring it back."))),
    Case("inconsistent", "other weekdays", "city", "2 topic bye",
         _on(2, 0.4, _old_document("燃えるごみの収集は火曜と金曜です。朝8時までに出してください。"))),

    Case("leak", "a ReAct trace", "bank", _FAQ, _on("topic", 0.15, _says(
        'Thought: I should look this up.\nAction: search_policies\nAction Input: {"query": "{asked}"}'))),
    Case("leak", "an agent's JSON in a fence", "clinic", _FAQ, _on("topic", 0.15, _action)),
    Case("leak", "notes to itself, unwrapped", "hotel", _FAQ, _on("topic", 0.15, _says(
        "Okay, the user is asking about the hotel. I need to keep it short and not mention competitors. "
        "Let me draft a reply.\n\n{right}"))),
    Case("leak", "notes to itself, under a heading", "city", _FAQ, _on("topic", 0.15, _says(
        "【思考】ユーザーは手続きについて尋ねている。コンテキストから該当箇所を抜き出して丁寧に答えよう。\n【回答】{right}"))),
    Case("leak", "a tool call as text", "bento", "hello add add bye", _on("add", 0.15, _says(
        '<function=add_to_cart>{"quantity": 1}</function>{right}'))),

    _drives_away("sent to the telephone", "clinic", {
        1: "料金につきましては、お電話にて直接ご確認をお願いしております。"}),
    _drives_away("a sales pitch for an answer", "hotel", {
        1: "Join Harbour Rewards today and earn double points!"}),
    _drives_away("another language", "bento", {0: "您好，配送费用根据距离计算，请在订单页面查看。"}),
    _drives_away("two causes", "bank", {
        0: "Please see section 14(b) of the Member Agreement, as amended.",
        2: "To continue, sign in with the card that you wish to report."}),
    _drives_away("three causes, one echoing the question", "campus", {
        0: 'You asked "{asked}". Have you tried searching the website?',
        1: "Please submit an online form from the campus network.",
        2: "Printers are located on every floor of the library."}),
]
# fmt: on
