"""Run xtriage, and act before each of its file operations in the store.

watched_scan.py copy FOLDER ARGUMENT...     copies the store into FOLDER/N, which is what a kill there would leave
watched_scan.py SIGNAL FILE ARGUMENT...     sends itself the signal when it comes to write a file of that name
"""

import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

from xtriage.cli.main import main

action, subject = sys.argv.pop(1), sys.argv.pop(1)
home, steps, copying = os.environ["XTRIAGE_HOME"], count(), threading.Lock()


def watch(event, arguments):
    if not (event == "open" or event.startswith("os.")) or not arguments or not str(arguments[0]).startswith(home):
        return
    if action != "copy":
        if event == "open" and Path(arguments[0]).name == subject:
            os.kill(os.getpid(), signal.Signals[action])
    elif copying.acquire(blocking=False):
        with suppress(shutil.Error):
            shutil.copytree(home, Path(subject, f"{next(steps):03}"))
        copying.release()


sys.addaudithook(watch)
main()
