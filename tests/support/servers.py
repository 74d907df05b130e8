"""Loopback servers that a test starts and stops."""

from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def serve(handler, ssl_context=None, **runner_options):
    """Sends every request to `handler`, and yields the base URL."""
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True, **runner_options
    )
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024, ssl_context=ssl_context).start()
    try:
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


def completion(text, prompt_tokens=30, completion_tokens=10, finish_reason="stop"):
    """A non-streaming OpenAI chat completion; `prompt_tokens=None` leaves the usage out."""
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    return web.json_response({"choices": [choice], **({"usage": usage} if prompt_tokens else {})})
