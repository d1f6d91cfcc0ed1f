"""The process that does one job: a plan in, and a line of JSON out for each thing that happens."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from threading import Thread

import psutil

from tokenloom.errors import TokenloomError
from tokenloom.progress import reported_to
from tokenloom.workspace.jobs import end_process_tree
from tokenloom.workspace.plans import Plan, run_plan
from tokenloom.workspace.workspace import Workspace

_HEARTBEAT_SECONDS = 0.25


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    request = json.load(sys.stdin)
    Thread(target=_end_with, args=[request["app"]], daemon=True).start()
    # Whatever a library prints must not be taken for an event.
    events = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)

    def report(**event: object) -> None:
        with suppress(OSError):  # The app has ended, and this process is about to.
            events.write(json.dumps(event) + "\n")

    try:
        with reported_to(lambda stage, share: report(stage=stage, share=share)):
            if request["plan"]:
                entry = run_plan(Plan.from_dict(request["plan"]), Workspace(request["workspace"]))
                report(saved=entry.id)
            else:
                from tokenloom.training.train import warm_up

                warm_up()
    except (TokenloomError, OSError) as error:
        report(error=str(error))
    except MemoryError:
        report(error="There was not enough memory. Try a sample of the corpus.")


def _end_with(app_id: int) -> None:
    """However the app ends, even if it is killed, its jobs end too."""
    with suppress(psutil.NoSuchProcess):
        app = psutil.Process(app_id)
        while app.is_running() and app.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_HEARTBEAT_SECONDS)
    end_process_tree(os.getpid())


if __name__ == "__main__":
    main()
