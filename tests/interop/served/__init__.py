"""Spark 3.5, PyIceberg and DuckDB, unchanged, as clients of `nunatak serve`."""

from ..lab import Lab
from . import access, evolutions, guard, names, on_s3, round_trips, spark_tables, views
from .team import team_on

TOPICS = [round_trips, spark_tables, names, evolutions, guard, views, access, on_s3]


def check(lab: Lab) -> None:
    with team_on(lab, "served") as team:
        for topic in TOPICS:
            with lab.report.setting_up(topic.__name__):
                topic.check(team)
