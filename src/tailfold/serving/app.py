"""The three APIs as one application, and running it."""

import gc
import os
import signal
import socket
import sys
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tailfold.errors import UserError
from tailfold.model.classifier import Model
from tailfold.serving import moderations, perspective, predict
from tailfold.serving.answers import Answers
from tailfold.serving.batching import Post
from tailfold.serving.gate import KEY, Gate, is_loopback
from tailfold.serving.refusals import Refusal


def serve(folder: Path, host: str, port: int, attributes: list[str], flags: list[str]) -> None:
    key = key_for(host)
    # torch's idle threads would spin on the cores that the next step of a small batch needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # It would keep 1,024 compiled products, one for each size of batch, and sizes seldom repeat.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "32")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:  # before the slow part
        # asyncio does this only for its own sockets. Without it, each answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = Answers(Model(folder))
        app = application(answers, key, attributes, flags)
        # Whatever a language loads on first use, it loads now.
        answers.score_now([Post("Ready?", language) for language in answers.model.card.languages])
        gc.freeze()
        # uvicorn finishes the requests in hand, and then raises the signal again.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        address = f"[{host}]" if ":" in host else host
        print(f"serving {folder} at http://{address}:{listener.getsockname()[1]}", flush=True)
        server(app).run([listener])


def server(app: FastAPI) -> uvicorn.Server:
    """Without an access log, since Perspective's clients put the key in the URL."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))


def key_for(host: str) -> str | None:
    key = os.environ.get(KEY, "").strip() or None
    if key is None and not is_loopback(host):
        raise UserError(f"other machines could reach {host}; set {KEY} to a secret, or omit --host")
    return key


def application(
    answers: Answers, key: str | None, attributes: list[str], flags: list[str]
) -> FastAPI:
    """`attributes` are as in `TOXICITY=hateful`, and `flags` are labels."""
    model = answers.model
    labels = {label.upper(): label for label in model.labels}
    for attribute in attributes:
        name, _, label = attribute.partition("=")
        labels[name] = _label(model, label, "--attribute takes NAME=LABEL")
    flags = [_label(model, each, "--flag takes a label") for each in flags] or _usual_flags(model)

    app = FastAPI(
        title="tailfold",
        version=version("tailfold"),
        redoc_url=None,
        responses={"4XX": {"description": "Refused; `error.message` says why."}},
        exception_handlers={RequestValidationError: _invalid, HTTPException: _failed},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its logs quote requests
    )
    app.include_router(predict.routes(answers))
    app.include_router(moderations.routes(answers, flags))
    app.include_router(perspective.routes(answers, labels))
    app.add_middleware(Gate, batcher=answers.batcher, key=key)
    return app


def _label(model: Model, given: str, usage: str) -> str:
    for label in model.labels:
        if label.casefold() == given.casefold():
            return label
    raise UserError(f'{usage}, and "{given}" is none of {", ".join(model.labels)}')


def _usual_flags(model: Model) -> list[str]:
    """A model from release 0.2 does not say which of its classes is the harmless one."""
    ungated = [task for task in model.tasks if not task.gate and task.kind != "multiclass"]
    columns = model.card.flags or [column for task in ungated for column in task.columns]
    return [model.labels[model.tasks.columns.index(column)] for column in columns]


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    problem = max(error.errors(), key=lambda each: len(each["loc"]))  # a union's nearest miss
    place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    broken = problem["type"] == "json_invalid"
    message = "The body is not valid JSON." if broken else f"{place}: {problem['msg']}"
    return Refusal(400, message).response(request.scope["path"])


async def _failed(request: Request, error: HTTPException) -> Response:
    response = Refusal(error.status_code, error.detail).response(request.scope["path"])
    response.headers.update(error.headers or {})
    return response
