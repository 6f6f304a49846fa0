"""Earmark's errors. Each message is one line that names the cause and the fix."""


class EarmarkError(Exception):
    """The base of every error that Earmark raises."""


class UsageError(EarmarkError, ValueError):
    """An argument, setting or input was refused. Nothing was changed."""


class BudgetError(UsageError):
    """What every request must carry does not fit the budget."""


class NotFoundError(EarmarkError, LookupError):
    """This user has no such thread or fact."""


class AccessError(EarmarkError):
    """The thread belongs to another user or project."""


class BusyError(EarmarkError):
    """Another caller held the thread or the database for longer than the stated wait."""


class StorageError(EarmarkError):
    """The database or a file cannot be read or written."""


class ModelError(EarmarkError):
    """A model could not be loaded or called. The user's message is kept: send the next, or run again with None."""


class FormatError(EarmarkError):
    """A file to import is damaged, unknown or past a limit."""


def missing_extra(extra: str, purpose: str) -> UsageError:
    return UsageError(f"{purpose} needs the '{extra}' extra: in Earmark's folder, run pip install '.[{extra}]'")
