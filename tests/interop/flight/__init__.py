from ..lab import Lab


def check(lab: Lab) -> None:
    raise NotImplementedError
