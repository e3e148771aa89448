"""The user's Prefect server, or else one on loopback that lives exactly as long as the process that wants it.

Prefect's own temporary server dies at Ctrl-C, before the run can report to it, and outlives a `kill -9`.
"""

import functools
import os
import socket
import subprocess
import sys
import threading

from ..study.errors import CellwrightError, InputError

HOST = "127.0.0.1"


def head_start() -> None:
    """Starts the server that `ensure` will want, so that it loads while the caller checks its input."""
    if not os.environ.get("PREFECT_API_URL"):
        _start(0, False)


def ensure(port: int = 0, *, with_ui: bool = False) -> str:
    """The address of the user's server, or else of a new one. Requests to that wait while it starts."""
    return users_own() or _use(_start(port, with_ui))


def users_own() -> str | None:
    """The address that a variable or a Prefect profile sets. Raises unless it answers."""
    import httpx
    import prefect

    if address := _configured():
        try:
            with prefect.get_client(sync_client=True) as client:
                client.hello()
        except httpx.HTTPError as error:
            cause = str(error).partition("\n")[0]
            raise CellwrightError(
                f"The Prefect server at {address} does not answer ({cause}). Start it, or unset PREFECT_API_URL."
            ) from None
    return address


def _configured() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def _use(port: int) -> str:
    from prefect.context import refresh_global_settings_context

    os.environ["PREFECT_API_URL"] = address = f"http://{HOST}:{port}/api"
    refresh_global_settings_context()
    return address


@functools.cache
def _start(port: int, with_ui: bool) -> int:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Give another, or set PREFECT_API_URL."
        ) from None
    port = listener.getsockname()[1]
    settings = {
        # By default, any web page could start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port},http://localhost:{port}",
        "PREFECT_SERVER_UI_ENABLED": str(with_ui),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
        "PREFECT_SERVER_LOGGING_LEVEL": os.environ.get("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL"),
    }
    lifeline, _open_until_we_end = os.pipe()
    with listener, os.fdopen(lifeline) as stdin:
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    return port


def _run(listener: socket.socket) -> None:
    import gc

    server = None

    def end_with_the_caller() -> None:
        sys.stdin.read()
        if not server:  # the database is still untouched
            os._exit(0)
        server.should_exit = True

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    gc.disable()  # collections take a fifth of the start-up
    if _configured():  # by a profile, which the caller had not read yet
        os._exit(0)
    _use(listener.getsockname()[1])
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    app = create_app(ephemeral=not get_current_settings().server.ui.enabled)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))
    gc.freeze()
    gc.enable()
    server.run([listener])
    os._exit(0)


if __name__ == "__main__":
    _run(socket.socket(fileno=int(sys.argv[1])))
