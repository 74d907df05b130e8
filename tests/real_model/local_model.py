"""A real, small language model behind an OpenAI-compatible server on loopback.

The first use installs llama.cpp and downloads the model into `.cache/`. DOPPELSIM_TEST_MODEL picks another
SmolLM2 size, such as HuggingFaceTB/SmolLM2-360M-Instruct. `python -m tests.real_model.local_model` serves
it until Ctrl-C.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download

from tests.real_model.convert import CHECKPOINT_FILES, convert

CACHE = Path(__file__).parents[2] / ".cache"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
SLOTS = 4
TOKENS_PER_SLOT = 2048
START_TIMEOUT = 90


@contextmanager
def local_model():
    """Yield (base URL ending in /v1, model name). The server takes any key."""
    model = os.environ.get("DOPPELSIM_TEST_MODEL") or DEFAULT_MODEL
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / "local-model.lock"):
        program, weights = llama_server(), gguf_file(model)
    port = free_port()
    command = [program, "--model", weights, "--alias", model, "--host", HOST, "--port", str(port)]
    command += ["--parallel", str(SLOTS), "--ctx-size", str(SLOTS * TOKENS_PER_SLOT)]
    # Its threads spin while they wait for each other, so one that has to share a core stalls them all.
    command += ["--threads", str(max(1, (os.cpu_count() or 1) // 2))]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            if not becomes_healthy(server, port):
                log.seek(0)
                raise RuntimeError(
                    f"llama-server did not start:\n{log.read()[-2000:].decode(errors='replace')}"
                )
            yield f"http://{HOST}:{port}/v1", model
        finally:
            server.kill()
            server.wait()


def llama_server():
    prefix = CACHE / "llama"
    installed = os.pathsep.join([str(prefix / "bin"), str(prefix / "Library" / "bin")])
    if program := shutil.which("llama-server") or shutil.which("llama-server", path=installed):
        return program
    if not shutil.which("micromamba"):
        raise RuntimeError(
            "These tests need llama.cpp. Put its `llama-server` on PATH, "
            "or install micromamba, which will then be used to fetch it from conda-forge."
        )
    create = ["micromamba", "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, "llama.cpp=*=cpu*"], check=True, stdout=subprocess.DEVNULL)
    return shutil.which("llama-server", path=installed)


def gguf_file(model):
    path = CACHE / "models" / f"{model.replace('/', '--')}.gguf"
    if not path.exists():
        files = [hf_hub_download(model, name, cache_dir=CACHE / "huggingface") for name in CHECKPOINT_FILES]
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial")
        convert(Path(files[0]).parent, partial)
        partial.replace(path)
    return path


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def becomes_healthy(server, port):
    deadline = time.monotonic() + START_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.1)
    return False


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), local_model() as (url, name):
        print(f"{name} is at {url} until Ctrl-C", flush=True)
        while True:
            time.sleep(3600)
