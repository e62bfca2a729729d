"""`load` and `chaos` add this file. Locust then ends in good order when its input closes, and never lingers."""

import os

import gevent
from locust import events
from locust.runners import Runner, WorkerRunner


@events.init.add_listener  # type: ignore[untyped-decorator]
def follow_the_launcher(runner: Runner, **_: object) -> None:
    main = gevent.getcurrent()

    def interrupt_at_end_of_input() -> None:
        gevent.get_hub().threadpool.apply(os.read, (0, 1))
        gevent.kill(main, KeyboardInterrupt)

    if not isinstance(runner, WorkerRunner):  # the master stops its workers
        gevent.spawn(interrupt_at_end_of_input)
