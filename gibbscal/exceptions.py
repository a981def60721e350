"""The exceptions that gibbscal raises."""


class GibbscalError(Exception):
    """The base class of every error whose message is written for the user."""


class InputError(GibbscalError, ValueError):
    """Invalid files, data or settings. The message gives the location and the cause."""


class StorageError(GibbscalError):
    """A file that is damaged, locked, too large, unwritable or from another run."""


class Stopped(GibbscalError):
    """A run that ended early. If it has a `store`, the same call resumes it."""


class ChainDone(Stopped):
    """One chain of a job array has finished, and the others have not."""
