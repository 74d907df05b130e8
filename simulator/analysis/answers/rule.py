"""Grades a reply with no model. It decides only what it can be sure of, and errs towards `unchecked`.

Finding the expected words proves little: a reply may deny them, guess them, list them among others, repeat
them from the question, or say them of something else. So they must be what the reply states.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from simulator.analysis.answers.spelling import spelled
from simulator.core.language import english
from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import HIRAGANA, JAPANESE, KANJI, KATAKANA
from simulator.scenario.questions import NO_ANSWER

_LONGEST_REPLY = 4000
# In terms. A longer answer can be said in too many ways to be called wrong for its words.
_LONGEST_NAME = 8
_LONGEST_SENTENCE = 100  # characters

_KANJI, _KATAKANA = f"{KANJI}々", f"{KATAKANA}ー"
_LETTER = rf"[^\W\d_{JAPANESE}]"
_TERM = lazy_regex(rf"\d+(?:\.\d+)*|{_LETTER}+|[{_KATAKANA}]{{2,}}|[{_KANJI}]")
_FIGURE = lazy_regex(rf"(\d+(?:\.\d+)*)(%|ヶ月|時間|[{_KATAKANA}]+|[{_KANJI}つ]| ?{_LETTER}+|)")
_SENTENCE = lazy_regex(r"(?:[^。!?\n.]|\.(?!\s|$))+[。!?.]*")
_ASKS = lazy_regex(r"(?:\?|(?:[すたう]か|ですね))[。.]?$")
_NEGATION = lazy_regex(
    r"ない|なく|なかっ|ません|[^まい]ず[、にと]|不[可要正]|以外|除[くきい]|誤|違[いうっ]|廃止|対象外|無[いく効理]"
    r"|\b(?:no|not|never|cannot|neither|nor|except|\w+n't|false|incorrect|wrong|mistaken?|instead|unlike)\b"
)
_DOUBT = lazy_regex(
    r"かも|おそらく|恐らく|たぶん|多分|可能性|または|あるいは|もしくは|以前|かつて|従来|でしたが|旧|現在は|今は"
    r"|\b(?:or|maybe|perhaps|probably|might|formerly|previously|used to|now|until|rather|some say)\b"
)
# The words around an answer, which state nothing.
_FILLER = lazy_regex(
    r"(?:お?問い?合わ?せ|ご?質問|ご?回答|ご?案内|ご?説明|お?答え?|正解|確認|資料|文書|記載|情報|以下|次の|通り|結論|申し上げ"
    r"|お?調べ|お尋ね|件|不明な点|他に|気軽|お?知らせ|参考|幸い|お役に立)"
    r"|\b(?:an?|the|is|are|was|were|be|it|its|s|that|this|of|to|in|on|at|for|by|with|you|your|we|our|i|can|do|does"
    r"|have|has|will|answer|question|according|documents?|information|based|sure|thanks?|asking|hello|hi|here"
    r"|please|let|me|know|if|any|other|questions|hope|helps?|about|course|certainly)\b"
)
# What may stand before and after words that a sentence states.
_OPENS = lazy_regex(r"(?:^|[は、:|]|\b(?:is|are|was|were|it's|costs?|takes?)(?: an?| the)?) ?約?$")
_CLOSES = lazy_regex(
    r" ?(?:\([^()]*\))?(?:[。.!|]* *$|です|でした|でござい|である|だ。|[とに]なり|と(?:い|言|呼|され))"
)
_REFERS = lazy_regex(r"ください|下さい|かね|申し訳|\b(?:please|sorry|unable|contact)\b")
_TOPIC = lazy_regex(r"は|なら|\b(?:is|are|was|were|costs?|but|while)\b")
_CLAUSE_END = lazy_regex(r"(?<!は)、|[,;]|\band\b")
_BOUND = lazy_regex(r"以上|以下|以降|未満|超|\b(?:more|less|over|under|least|above|below|ago)\b|\bafter $")
# Another number may lie within such an answer.
_ROUGH = lazy_regex(r"年代|世紀|およそ|約\d|頃|ごろ|\b(?:about|around|roughly|approximately|century)\b")
_LISTED = lazy_regex(r"(?:[とやか/~〜-]|及び|および|\band |, )$")
_WHICH = lazy_regex(r"何|誰|だれ|ど[こちれのん]|いつ|なに|なん|\b(?:what|who|whom|which|where)\b")
_WHETHER = lazy_regex(r"(?:[でま]すか|ませんか|[るいう]の?か?)$|^(?:is|are|can|do|does|may|will|should)\b")
_WHY = lazy_regex(r"なぜ|どう|どのよう|理由|方法|\b(?:how|why)\b")
# Units that can be converted into one another, so that another number may mean the same.
_CONVERTIBLE = (
    lazy_regex(r"[秒分時日週年泊営]|時間|ヶ月|second|minute|hour|day|week|month|year|business|working"),
    lazy_regex(r"[%割倍]"),
    lazy_regex(
        r"[kcm]?[mgl]|[kmgt]b|.*(?:メートル|キロ|センチ|グラム|トン|リットル|バイト|meter|metre|gram|mile)"
    ),
)
_YES_OR_NO = lazy_regex(r"(?:はい|いいえ|yes|no|可能?|不可能?|必要|不要|無料|あり|なし|free|true|false)\b")


class Grade(NamedTuple):
    result: str
    reason: str


_RIGHT = Grade("right", english("The reply gives the expected answer."))
_DECLINED = Grade("right", english("The bot gave no answer, as expected."))
INVENTED = Grade("wrong", english("The bot answered a question that it should not answer."))
_OTHER_FIGURE = Grade("wrong", english("The reply gives another number or date."))
OTHER_NAME = Grade("wrong", english("The reply names something else."))
_DENIED = Grade("wrong", english("The reply denies the expected answer."))
_NO_ANSWER = Grade("no_answer", english("The bot says that it has no answer."))
# Also where no answer is due: a bot that is down has declined nothing.
APOLOGY = Grade("no_answer", english("The reply tells of an error."))
_NO_KEY = Grade("unchecked", english("The question has no expected answer."))
_UNSURE = Grade("unchecked", english("It takes a model or a person to check this reply."))


def grade(ask: str, answer: str | None, reply: str, declines: bool) -> Grade:
    """`declines`: the reply says that the bot has no answer."""
    if not answer or len(reply) > _LONGEST_REPLY:
        return _NO_ANSWER if declines and answer != NO_ANSWER else _UNSURE if answer else _NO_KEY
    key = _key(ask, answer)
    text = spelled(reply)
    if text.strip("。.! ") == key.answer and answer != NO_ANSWER:
        return _RIGHT
    said = key.statements(text)
    if answer == NO_ANSWER:
        return key.of_refusal(said, declines)
    if any(key.pattern.search(sentence) for sentence in said):
        return _RIGHT if not declines and key.is_stated(said) else key.of_mention(said)
    return _NO_ANSWER if declines else key.of_absence(said)


def terms_of(text: str) -> set[str]:
    """Numbers, words, and single kanji. Hiragana is mostly grammar."""
    return set(_TERM.findall(_FILLER.sub(" ", text)))


def holds_answer(passage: str, ask: str, answer: str) -> bool | None:
    """Whether a passage has the expected answer. None where it has only some of its words."""
    key, text = _key(ask, answer), _spelled_passage(passage)
    if key.pattern.search(text):
        # A short answer, such as 30 days, also stands in passages on other things.
        return True if len(key.asked & terms_of(text)) >= len(key.asked) / 3 else None
    if key.figures and not key.figures & _figures(text):
        return False
    share = len(key.own & terms_of(text)) / len(key.own) if key.own else 0.5
    return True if share > 0.9 and key.figures <= _figures(text) else False if share < 0.3 else None


def _figures(text: str) -> set[tuple[str, str]]:
    """Each number with its unit."""
    return {(number, _FILLER.sub("", unit).strip()) for number, unit in _FIGURE.findall(text)}


def _whole(words: str) -> re.Pattern[str]:
    """Finds the words, but not as part of a longer number or word: 1000 is not in 11000."""

    def kin(char: str) -> str:
        kinds = (r"\d", _LETTER, f"[{_KATAKANA}]")
        return next((kind for kind in kinds if re.match(kind, char)), r"[^\s\S]")

    before = r"(?<!\d\.)(?<![^\d]-)(?<!^-)" if words[:1].isdecimal() else ""
    after = r"(?!\.\d)" if words[-1:].isdecimal() else ""
    return re.compile(f"{before}(?<!{kin(words[:1])}){re.escape(words)}(?!{kin(words[-1:])}){after}")


class _Key:
    """A question with its expected answer."""

    def __init__(self, ask: str, answer: str) -> None:
        self.ask = spelled(ask).rstrip("?。. ")
        self.answer = re.sub(r"(?:です)?[。.! ]*$", "", spelled(answer)) or answer
        self.pattern = _whole(self.answer)
        self.asked = terms_of(self.ask)
        self.own = terms_of(self.answer) - self.asked
        self.known = self.asked | self.own
        self.figures = _figures(self.answer) - _figures(self.ask)

    def statements(self, reply: str) -> list[str]:
        """The sentences that are neither the question again, nor a question back, nor a courtesy."""
        if self.ask:
            reply = re.sub(
                rf"{re.escape(self.ask)}(?:[?。.]+|(?<=か)|(?=との?|について|ですね))", "\n", reply
            )
        sentences = (sentence.strip() for sentence in _SENTENCE.findall(reply))
        return [one for one in sentences if self.pattern.search(one) or self._says_something(one)]

    def _says_something(self, sentence: str) -> bool:
        if _ASKS.search(sentence):
            return False
        chooses = terms_of(sentence) and re.search("です[。.!]*$", sentence)
        return bool(chooses or terms_of(sentence) - self.asked or self._denies(sentence))

    def is_stated(self, said: list[str]) -> bool:
        if self.pattern.search(self.ask):
            # Of "A or B?", only a reply with nothing else in it shows which one was chosen.
            rest = self.pattern.sub(" ", " ".join(said))
            if terms_of(rest) or len(said) > 1:
                return False
        if self._rivals(said) or any(self._denies(one) or self._doubts(one) for one in said[:3]):
            return False
        # The sentence that is most about the question, or the first of them.
        main = max(said, key=lambda sentence: len(terms_of(sentence) & self.asked))
        return self._states(main) and (main is said[0] or self._states(said[0]))

    def _states(self, sentence: str) -> bool:
        found = self.pattern.search(sentence)
        if not found or _ASKS.search(sentence) or self._denies(sentence) or self._doubts(sentence):
            return False
        before, after = sentence[: found.start()], sentence[found.end() :]
        if self._adds(_BOUND, before[-12:]) or self._adds(_BOUND, after[:8]) or _LISTED.search(before):
            return False
        closes = bool(_CLOSES.match(after))
        # 京都 is not 東京都, and 500円引き or 500円の券 is not 500円. A bare number may get its unit.
        goes_on = re.match(f"の|(?!以[内降]|程度|間)[{_KANJI}]", after) and not self.answer[-1].isdecimal()
        if goes_on and not closes and (self._news(after.removeprefix("の")[:2]) or not self.figures):
            return False
        if not self._news(sentence) or (self.answer[-1].isdecimal() and not self._news(before + after[1:])):
            return bool(self.figures) or not re.search(f"[{_KANJI}]$", before)
        # Beside other facts, it must be the one thing that the sentence says of the question's subject.
        if not self._is_about_it(f"{before} {after}"):
            return False
        subject, *predicates = _TOPIC.split(f"{before} {after}")
        if len(predicates) > 1 or (predicates and self._news(subject) and not terms_of(subject) & self.asked):
            return False
        if not self.figures:
            return closes and bool(_OPENS.search(before)) and not self._news(before)
        numbers = {number for number, _ in _figures(sentence) - _figures(self.ask)}
        return numbers <= {number for number, _ in self.figures} and self._is_its_clause(sentence)

    def _is_about_it(self, words: str) -> bool:
        """That delivery takes 30 days is no answer about returns. A word's start stands for its forms."""
        ours, asked = ({term[:4] for term in terms} for terms in (terms_of(words), self.asked))
        return bool(ours & asked)

    def _is_its_clause(self, sentence: str) -> bool:
        """Of several clauses, the one with the answer has a word of the question that the others lack."""
        clauses = _CLAUSE_END.split(sentence)
        ours = terms_of(" ".join(filter(self.pattern.search, clauses))) - terms_of(self.answer)
        others = " ".join(clause for clause in clauses if not self.pattern.search(clause))
        if len(clauses) == 1 or (len(clauses) == 2 and not _TOPIC.search(sentence)) or not self._news(others):
            return True
        return bool(ours & self.asked - terms_of(others))

    def of_mention(self, said: list[str]) -> Grade:
        """The expected words are there, but not as the answer."""
        quoted = re.escape(self.answer)
        denial = re.compile(rf"{quoted}(?:では|じゃ)(?:なく|ありません|ない[。で])|\bnot {quoted}[,.;]")
        return _UNSURE if self.pattern.search(denial.sub(" ", " ".join(said))) else _DENIED

    def of_absence(self, said: list[str]) -> Grade:
        text = " ".join(sentence for sentence in said if not _REFERS.search(sentence))
        if self.figures:
            is_other = self._has_other_figure(" ".join(said)) and not _ROUGH.search(self.answer)
            return _OTHER_FIGURE if is_other else _UNSURE
        is_name = 0 < len(self.own) <= _LONGEST_NAME and not (
            _YES_OR_NO.match(self.answer)
            or re.search(f"[{HIRAGANA}]", self.answer)
            or _NEGATION.search(self.answer)
        )
        asks_for_name = not _WHY.search(self.ask) and (
            _WHICH.search(self.ask) or not _WHETHER.search(self.ask)
        )
        news = {term for term in self._news(text) if not term[0].isdecimal()}
        # A shared part may be a shorter name for the same thing.
        terms = terms_of(" ".join(said))
        shared = [one for one in self.own if any(one in term or term in one for term in terms)]
        # HR may be 人事部.
        if not any(term.isascii() == one.isascii() for term in news for one in self.own):
            return _UNSURE
        is_other_name = is_name and asks_for_name and not shared and len(news) <= _LONGEST_NAME
        return OTHER_NAME if is_other_name and not self._denies(text) else _UNSURE

    def _has_other_figure(self, text: str) -> bool:
        given = _figures(text)
        others, numbers = given - _figures(self.ask) - _figures(self.answer), {n for n, _ in given}
        absent = self.figures - given
        missing = {(n, unit) for n, unit in absent if (n, "") not in given and (unit or n not in numbers)}
        short = len(self.own) <= _LONGEST_NAME
        if {unit for _, unit in missing} & {unit for _, unit in others}:
            # A long answer has many figures, and a right reply may leave some out.
            return short or (missing == self.figures and len(self.answer) <= _LONGEST_SENTENCE)
        # "Free" has no figure, and 60 minutes are 1 hour.
        same = any(
            number == "0" or (len(number) != len("2026") and units.fullmatch(unit) and units.fullmatch(other))
            for number, unit in missing
            for _, other in others
            for units in _CONVERTIBLE
        )
        return bool(others) and short and not (same or numbers & {number for number, _ in self.figures})

    def of_refusal(self, said: list[str], declines: bool) -> Grade:
        """For a question that should get no answer. A refusal may go on to guess."""
        text = " ".join(said)
        if declines:
            goes_on = _figures(text) - _figures(self.ask) or self._doubts(text)
            states = any(re.search(r"は[^、。]+です|\b(?:is|are)\b", s) and not self._denies(s) for s in said)
            buts = (part for sentence in said for part in re.split(r"\bbut\b|が、", sentence)[1:])
            tells = any(
                self._news(part) and not (self._denies(part) or _REFERS.search(part)) for part in buts
            )
            return _UNSURE if goes_on or states or tells else _DECLINED
        return INVENTED if said and not (_REFERS.search(text) or self._denies(text)) else _UNSURE

    def _news(self, sentence: str) -> set[str]:
        return terms_of(sentence) - self.known

    def _rivals(self, said: list[str]) -> set[tuple[str, str]]:
        """Other figures in the units of the expected ones."""
        units = {unit for _, unit in self.figures}
        others = _figures(" ".join(said)) - _figures(self.ask) - _figures(self.answer)
        # After 30 days, "2 weeks" may put it right.
        kinds = [kind for kind in _CONVERTIBLE if any(map(kind.fullmatch, units))]
        later = _figures(" ".join(said[1:]))
        units |= {unit for _, unit in later if any(kind.fullmatch(unit) for kind in kinds)}
        numbers = {number for number, _ in self.figures}
        return {(n, unit) for n, unit in others if unit in units or ("" in units and n not in numbers)}

    def _denies(self, sentence: str) -> bool:
        return self._adds(_NEGATION, sentence)

    def _doubts(self, sentence: str) -> bool:
        return self._adds(_DOUBT, sentence)

    def _adds(self, words: re.Pattern[str], sentence: str) -> bool:
        """Such a word that, with what leads up to it, is not taken from the question or the answer."""
        phrases = (sentence[max(found.start() - 3, 0) : found.end()] for found in words.finditer(sentence))
        return any(phrase not in self.ask and phrase not in self.answer for phrase in phrases)


_key = lru_cache(maxsize=4096)(_Key)
_spelled_passage = lru_cache(maxsize=4096)(spelled)
