"""The one kind of error that users see without a traceback."""


class MedreproError(Exception):
    """A fault that the user can mend. The message says what is wrong, where, and what to do."""


def one_line(error: BaseException) -> str:
    """Another library's message, to be quoted in ours."""
    return " ".join(str(error).split())[:400]
