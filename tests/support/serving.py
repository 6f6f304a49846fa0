"""The inspector's real server, in an OS thread."""

import threading
from contextlib import contextmanager

from earmark.web.inspector.server import Server


@contextmanager
def serving(memory, user="ana", **options):
    with Server(memory, user, **options) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()
