"""Finds where in the user's own code an exception arose."""

import sysconfig
import traceback


def users_line(error: BaseException) -> str | None:
    """The innermost file and line of a traceback that is not Plyward's, Python's or a library's."""
    from planning.errors import in_library

    foreign = (sysconfig.get_path("stdlib"), "<frozen", "<string>")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = frame.filename
        installed = "site-packages" in file or "dist-packages" in file
        if not (installed or in_library(file) or file.startswith(foreign)):
            # cloudpickle, which carries a script's functions to workers, drops the file's name.
            where = f"{frame.name}()" if file == "<dynamic-code>" else file
            return f"{where}, line {frame.lineno}"
    return vars(error).get("users_line")


def pin_users_line(error: BaseException) -> None:
    """Keep on an exception what its traceback shows, since a traceback cannot be pickled."""
    if place := users_line(error):
        vars(error)["users_line"] = place
    frames = "".join(traceback.format_tb(error.__traceback__))
    vars(error)["remote_traceback"] = f"in a worker process:\n{frames}"
