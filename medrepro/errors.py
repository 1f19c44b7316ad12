"""The one kind of error that users see without a traceback."""


class MedreproError(Exception):
    """A fault that the user can mend. The message says what is wrong, where, and what to do."""
