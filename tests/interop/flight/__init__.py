"""`nunatak serve --flight`, through the real ADBC driver."""

from ..lab import Lab
from ..services.server import Server
from . import sessions, statements, values


def check(lab: Lab) -> None:
    warehouse, log = lab.folder / "flight", lab.folder / "flight.log"
    with Server(lab.binary, warehouse, log, "--flight", "127.0.0.1:0") as server:
        for story in [*statements.STORIES, *values.STORIES, *sessions.STORIES]:
            with lab.report.check(f"ADBC: {story.__name__.replace('_', ' ')}"):
                story(server)
