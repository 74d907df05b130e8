"""Installing the peers, each in its own environment under `.cache/`, apart from doppelsim's dependencies."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / ".cache" / "peers"
VERSIONS = {"locust": "2.48.0", "aiperf": "0.13.0"}
RELEASE_COMMIT = "13903d2"
# That release cannot write its report without this.
RELEASE_CHARTS = "plotly==7.3.0"
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DOWNLOAD_TOKENIZER = """
import sys, huggingface_hub
patterns = ["config.json", "tokenizer.json", "tokenizer_config.json"]
huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=patterns, local_dir=sys.argv[2])
"""


def peer_programs(name: str) -> Path:
    """The bin folder of the peer's environment, which is created on first use."""
    home = PEERS / f"{name}-{VERSIONS[name]}"
    if not (home / "installed").exists():
        print(f"Installing {name} {VERSIONS[name]} in {home}", file=sys.stderr)
        requirement = f"{name}=={VERSIONS[name]}"
        _run(sys.executable, "-m", "venv", "--clear", home)
        _install(home / "bin" / "python", requirement)
        (home / "installed").touch()
    return home / "bin"


def release_source() -> Path:
    """The last release, from the repository's history. It runs on this environment's libraries."""
    home = PEERS / f"doppelsim-{RELEASE_COMMIT}"
    if not home.exists():
        PEERS.mkdir(parents=True, exist_ok=True)
        archive = home.with_suffix(".zip")
        _run("git", "-C", ROOT, "archive", "--output", archive, RELEASE_COMMIT, "simulator")
        shutil.unpack_archive(archive, home)
        _run(sys.executable, "-m", "compileall", "-q", home)
    if not (home / "plotly").exists():
        _install(sys.executable, "--no-deps", "--target", home, RELEASE_CHARTS)
    return home


def aiperf_tokenizer() -> Path:
    """AIPerf makes its prompts with a tokenizer. Given one as a folder, it has nothing to download."""
    folder = PEERS / "tokenizer"
    if not (folder / "downloaded").exists():
        _run(peer_programs("aiperf") / "python", "-c", DOWNLOAD_TOKENIZER, TOKENIZER, folder)
        (folder / "downloaded").touch()
    return folder


def _install(python: str | Path, *what: str | Path) -> None:
    if uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv"):
        # Compiled now, as pip would, so that compiling is not charged to the peer's first run.
        _run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *what)
    else:
        _run(python, "-m", "pip", "install", "--quiet", *what)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
