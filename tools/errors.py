"""The errors that users meet. Each message says what happened and what to do about it."""


class FeatloomError(Exception):
    """Something that the user can mend. The command line prints it without a traceback."""


class InputError(FeatloomError, ValueError):
    """A table, an option or a run folder cannot be used as given."""


class LabellingError(FeatloomError):
    """Too many labels failed for the result to be trusted."""


class EndpointError(FeatloomError):
    """A model's server failed in a way that waiting does not mend."""


class BudgetReached(FeatloomError):
    """The next request could pass the spending cap, so it was not sent."""


class Waiting(FeatloomError):
    """Requests are queued in a batch or a file, and their answers have not come yet."""
