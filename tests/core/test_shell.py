import re
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from simulator.core import shell


@pytest.mark.parametrize(
    ("name", "path", "quoted"),
    [
        ("powershell", r"reports\結果", "reports/結果"),
        ("cmd", r"C:\Users\Aoki Hana\R&D", '"C:/Users/Aoki Hana/R&D"'),
        ("powershell", r"OneDrive - 会社\it's", '"OneDrive - 会社/it\'s"'),
        ("powershell", r"\\pc\c$\it's", "'//pc/c$/it''s'"),
        ("cmd", r"\\pc\c$\run", '"//pc/c$/run"'),
        (None, "my runs/$1", "'my runs/$1'"),
        (None, "-n", "./-n"),
    ],
)
def test_a_path_is_quoted_for_the_users_shell(monkeypatch, name, path, quoted):
    monkeypatch.setattr(shell, "_IS_WINDOWS", name is not None)
    monkeypatch.setattr(shell, "_shell", lambda: name)
    path = PureWindowsPath(path) if name else PurePosixPath(path)
    assert shell.command_line("resume", path) == f"doppelsim resume {quoted}"


@pytest.mark.parametrize("page", ["README.md", "README.ja.md", "docs/guide.ja.md"])
def test_the_first_examples_are_the_same_in_bash_powershell_and_cmd(page):
    text = (Path(__file__).parents[2] / page).read_text("utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    portable = re.compile(r'(?:doppelsim|uv)(?: (?:[\w./:=+-]+|"[^"$`%\\]*"))*')
    assert lines and [line for line in lines if not portable.fullmatch(line)] == []
