"""Finds where in the user's own code an exception arose."""

import traceback


def users_line(error: BaseException) -> str | None:
    """The innermost file and line of a traceback that is not Plyward's, Python's or a library's."""
    from planning.remote import is_users_file

    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_users_file(frame.filename):
            return f"{frame.filename}, line {frame.lineno}"
    return vars(error).get("users_line")


def describe_error(error: BaseException) -> str:
    """An exception on one line, with the place in the user's code."""
    place = users_line(error)
    return f"{type(error).__name__}: {error}" + (f" ({place})" if place else "")


def pin_users_line(error: BaseException) -> None:
    """Keep on an exception what its traceback shows, since a traceback cannot be pickled."""
    if place := users_line(error):
        vars(error)["users_line"] = place
    frames = "".join(traceback.format_tb(error.__traceback__))
    vars(error)["remote_traceback"] = f"in a worker process:\n{frames}"
