"""Everything that the port serves."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from bot.channel import Webhook
from bot.http.guard import Guard
from bot.intake import Intake


def build_app(intake: Intake) -> FastAPI:
    app = FastAPI(title="Loopline", version=version("loopline"), redoc_url=None, redirect_slashes=False)
    webhooks = {path: hook for channel in intake.channels for path, hook in channel.webhooks().items()}
    for path, hook in webhooks.items():
        app.add_route(path, _endpoint(hook), ["POST"], include_in_schema=False)
    app.add_middleware(Guard, settings=intake.settings, public={*webhooks})
    return app


def _endpoint(hook: Webhook) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        status, text = await hook(dict(request.headers), body)
        # Slack reads a body as a message's fields, or as its text, by this header.
        return Response(text, status, media_type="application/json" if text[:1] == "{" else "text/plain")

    return answer
