"""Keeps child processes from outliving a parent that is killed."""

import os
import threading
import time

POLL_SECONDS = 0.5


def end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
