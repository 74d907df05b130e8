"""The expense chatflow: its words, its DSL, and people who use it."""

from typing import Any

from simulator.practice.dsl import Json, Layout, chatflow_dsl, llm

LAYOUT: Layout = {
    "start": ("start", 0, 1, "", ""),
    "draft": ("llm", 1, 1, "start", "source"),
    "show": ("answer", 2, 1, "draft", "source"),
    "confirm": ("human-input", 3, 1, "show", "source"),
    "sent": ("answer", 4, 0.5, "confirm", "submit"),
    "cancelled": ("answer", 4, 2, "confirm", "cancel"),
    "review": ("human-input", 5, 0.5, "sent", "source"),
    "approved": ("answer", 6, 0, "review", "approve"),
    "rejected": ("answer", 6, 1.2, "review", "reject"),
}
# Each node's title, and what it says.
WORDS = {
    "en": {
        "start": ("Start", "What did you spend, and on what?"),
        "draft": ("Draft the claim", "Here is your claim: {{#sys.query#}}"),
        "show": ("Show the draft", "{{#draft.text#}}"),
        "confirm": ("Confirm the claim", "Do you want to submit it?\nKind: {{#$output.kind#}}"),
        "sent": ("Sent", "Your claim for {{#confirm.kind#}} has gone to your manager."),
        "cancelled": ("Cancelled", "The claim is cancelled."),
        "review": ("Manager's review", "Do you approve this claim?\nComment: {{#$output.comment#}}"),
        "approved": ("Approved", "The claim is approved. Comment: {{#review.comment#}}"),
        "rejected": ("Rejected", "The claim is rejected. Comment: {{#review.comment#}}"),
    },
    "ja": {
        "start": ("開始", "経費の内容と金額を教えてください。"),
        "draft": ("下書きを作る", "申請の下書きです: {{#sys.query#}}"),
        "show": ("下書きを表示", "{{#draft.text#}}"),
        "confirm": ("内容の確認", "この内容で申請しますか？\n区分: {{#$output.kind#}}"),
        "sent": ("申請済み", "{{#confirm.kind#}}の申請を上長に送りました。"),
        "cancelled": ("取りやめ", "申請を取りやめました。"),
        "review": ("上長の承認", "この申請を承認しますか？\nコメント: {{#$output.comment#}}"),
        "approved": ("承認", "申請は承認されました。コメント: {{#review.comment#}}"),
        "rejected": ("却下", "申請は却下されました。コメント: {{#review.comment#}}"),
    },
}
_NAME = {"en": "Expense claims", "ja": "経費申請"}
_KINDS = {"en": ["travel", "meals", "supplies"], "ja": ["交通費", "会議費", "消耗品費"]}
_NO_COMMENT = {"en": "none", "ja": "なし"}
_BUTTONS = {
    "en": {"submit": "Submit", "cancel": "Cancel", "approve": "Approve", "reject": "Reject"},
    "ja": {"submit": "申請する", "cancel": "やめる", "approve": "承認する", "reject": "却下する"},
}
# A name, a claim, and the manager's comment.
_PEOPLE = {
    "en": [
        ("Mika", "A taxi home, 24 dollars.", "That is fine."),
        ("Tom", "Lunch with a client, 80 dollars.", "The receipt is missing."),
        ("Ana", "Printer paper, 12 dollars.", ""),
    ],
    "ja": [
        ("佐藤", "タクシー代 2,400 円を申請したい", "問題ありません"),
        ("鈴木", "取引先との昼食代 8,000 円", "領収書がありません"),
        ("高橋", "コピー用紙 1,200 円", ""),
    ],
}


def expense_dsl(lang: str) -> Json:
    words = WORDS[lang]
    inputs = {
        "confirm": {
            "type": "select",
            "output_variable_name": "kind",
            "option_source": {"type": "constant", "selector": [], "value": _KINDS[lang]},
        },
        "review": {
            "type": "paragraph",
            "output_variable_name": "comment",
            "default": {"type": "constant", "selector": [], "value": _NO_COMMENT[lang]},
        },
    }

    def settings(node_id: str, text: str) -> Json:
        if node_id in inputs:
            actions = (handle for *_, source, handle in LAYOUT.values() if source == node_id)
            return {
                "form_content": text,
                "inputs": [inputs[node_id]],
                "user_actions": [{"id": action, "title": _BUTTONS[lang][action]} for action in actions],
                "delivery_methods": [{"type": "webapp", "enabled": True, "config": {}}],
            }
        return {"start": {"variables": []}, "draft": llm(text)}.get(node_id, {"answer": text})

    data = {node_id: {"title": title, **settings(node_id, text)} for node_id, (title, text) in words.items()}
    return chatflow_dsl(_NAME[lang], words["start"][1], [_PEOPLE[lang][0][1]], LAYOUT, data)


def expense_scenario(lang: str) -> dict[str, Any]:
    personas = []
    for (name, claim, comment), kind, decision in zip(
        _PEOPLE[lang], _KINDS[lang], ("approve", "reject", None), strict=True
    ):
        forms = [{"action": "submit" if decision else "cancel", "inputs": {"kind": kind}}]
        forms += [{"action": decision, "inputs": {"comment": comment}}] if decision else []
        personas.append({"name": name, "script": [claim, *({"form": form} for form in forms)]})
    return {"personas": personas}
