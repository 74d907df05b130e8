from pathlib import PurePosixPath, PureWindowsPath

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
    monkeypatch.setattr("shellingham.detect_shell", lambda: (name, ""))
    monkeypatch.setattr("sys.platform", "win32" if name else "linux")
    path = PureWindowsPath(path) if name else PurePosixPath(path)
    assert shell.command_line("resume", path) == f"doppelsim resume {quoted}"
