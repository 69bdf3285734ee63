"""The process behind `ablate ui`: MLflow's own app, with our script in its page."""

import os
import signal
import sys
import threading
from pathlib import Path

_SCRIPT = "ablate.js"


def _end_with_owner() -> None:
    """Its end of our standard input closes even if it is killed."""
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)


def serve(host: str, port: int) -> None:
    threading.Thread(target=_end_with_owner, daemon=True).start()
    import uvicorn
    from flask import Response, request
    from mlflow.server import app

    @app.before_request
    def with_script() -> Response | None:
        if request.path == f"/{_SCRIPT}":
            script = Path(__file__).with_name(_SCRIPT).read_bytes()
            return Response(script, mimetype="text/javascript")
        if request.path == "/":
            page = Path(app.static_folder or "", "index.html").read_text(encoding="utf-8")
            return Response(page.replace("<head>", f'<head><script src="{_SCRIPT}"></script>', 1))
        return None

    uvicorn.run("mlflow.server.fastapi_app:app", host=host, port=port, log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
