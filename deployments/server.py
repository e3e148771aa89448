"""A Prefect server on loopback that lives exactly as long as the process that wants it.

Prefect's own temporary server dies at Ctrl-C, before the run can report to it, and outlives a `kill -9`.
"""

import os
import socket
import subprocess
import sys
import threading

from ..study.errors import InputError

HOST = "127.0.0.1"


def ensure(port: int = 0, *, with_ui: bool = False) -> str:
    """The address of the user's server, or else of a new one. Requests to that wait while it starts."""
    from prefect.context import refresh_global_settings_context
    from prefect.settings import get_current_settings

    if address := get_current_settings().api.url:
        return address
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Give another, or set PREFECT_API_URL."
        ) from None
    port = listener.getsockname()[1]
    os.environ["PREFECT_API_URL"] = address = f"http://{HOST}:{port}/api"
    refresh_global_settings_context()
    settings = {
        # By default, any web page could start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port},http://localhost:{port}",
        "PREFECT_SERVER_UI_ENABLED": str(with_ui),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
    }
    lifeline, _open_until_we_end = os.pipe()
    with listener, os.fdopen(lifeline) as stdin:
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
        subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    return address


def _run(listener: socket.socket) -> None:
    import gc

    gc.disable()  # collections take a fifth of the start-up
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    app = create_app(ephemeral=not get_current_settings().server.ui.enabled, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))
    gc.freeze()
    gc.enable()

    def end_with_the_caller() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    server.run([listener])
    os._exit(0)


if __name__ == "__main__":
    _run(socket.socket(fileno=int(sys.argv[1])))
