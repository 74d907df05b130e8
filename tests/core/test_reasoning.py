import pytest

from simulator.core.text.reasoning import separate, without_reasoning

ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|start|>assistant<|channel|>final<|message|>"
FORMS = [
    "<think>{}</think>{}",
    "\n<think>\n{}\n</think>\n\n{}",
    "<THINK>{}</THINK>{}",
    "<thinking>{}</thinking> {}",
    "<reasoning>{}</reasoning>{}",
    "<thought>{}</thought>{}",
    "[THINK]{}[/THINK]{}",
    "◁think▷{}◁/think▷{}",
    "<seed:think>{}</seed:think>{}",
    "<|channel>thought\n{}<channel|>{}",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<think>{}</think>\n<answer>\n{}\n</answer>",
    "{}</think>{}",
    "{} </think>\n\n{}",
    "{}\n</thought>\n{}",
    "{}[/THINK]{}",
    ANALYSIS + "{}<|end|>" + FINAL + "{}<|return|>",
    "<|start|>assistant" + ANALYSIS + "{}<|end|>" + FINAL + "{}",
    ANALYSIS + "{}<|end|>{}",
    ANALYSIS + "{}<|channel|>final<|message|>{}",
    "{}<|end|>" + FINAL + "{}",
    "analysis{}assistantfinal{}",
    "{}assistantfinal{}",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("thought", "answer"), [("We must not say goodbye.", "Your age?"), ("年齢を聞く。", "はい、何歳ですか")]
)
def test_each_form_cut_at_every_character(form, thought, answer):
    text = form.format(thought, answer)
    found = separate(list(text), list(range(len(text))))
    assert found.answer == answer == without_reasoning(text)
    assert (found.reasoning, found.first_reasoning_at) == (thought, text.index(thought))
    assert found.shown_at[0] == text.index(answer)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<reasoning>cut off", ""),
        (ANALYSIS + "cut off", ""),
        ("analysisWe need to", ""),
        ("34\n<think>cut off", "34"),
        ("<|channel|>final<|message|>Hi<|return|>", "Hi"),
        (
            f"{ANALYSIS}a<|end|><|start|>assistant<|channel|>commentary to=f<|message|>1<|call|>{FINAL}Hi",
            "Hi",
        ),
        ("Result: <think>\nhm\n</think>Yes", "Result: Yes"),
        ("One.<think>hm</think>Two.", "One.Two."),
        ('I will say "hi"</think>hi', "hi"),
        ("<think>Explain `</think>` now.</think>It closes.", "It closes."),
        ("<think>hm</think>Close it with </think>.", "Close it with </think>."),
        ("<think> is it a refund?\n</think>Yes", "Yes"),
    ],
)
def test_what_is_left(text, answer):
    assert without_reasoning(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "Put it between <think> and </think> tags.",
        "Models write <reasoning>their steps</reasoning> first.",
        "Like `<think>a</think>`.",
        "`</think>` closes it.",
        'It ends with "</think>"',
        "<think> is a tag that </think> closes.",
        "<think>タグは推論用です。",
        "推論は<think>と</think>で囲みます。",
        "閉じタグ</think>を使います。",
        "「[THINK]」と「[/THINK]」です。",
        "Example:\n```xml\n<thinking>\nsteps\n</thinking>\n```\nDone.",
        "Begin with:\n<think>\nand go on.",
        "gpt-oss begins with <|channel|>analysis<|message|> and ends with <|end|>.",
        "The word assistantfinal is a leftover.",
        "analysis of the data shows a rise.",
        "analysisResult holds it.",
        "<answer>42</answer>",
        "<details><summary>More</summary>x</details>",
    ],
)
def test_a_mention_stays_whole(text):
    assert without_reasoning(text) == text


@pytest.mark.timeout(30)
@pytest.mark.parametrize("piece", ["a <think>", "`</think>", "<think>`</think>", "<|channel|>", "<|end|> "])
def test_a_flood_of_tags_is_read_in_linear_time(piece):
    assert len(without_reasoning(piece * 10_000)) <= len(piece) * 10_000
