"""The two ways a job ends early."""


class FewshiftError(Exception):
    """A request that cannot be met. The message names the cause and the cure."""


class Cancelled(Exception):
    """The user stopped the job."""
