"""What can go wrong with the store. Each message is one line, fit to show to a user."""


class StoreError(Exception):
    """The store cannot do what was asked."""


class StoreUnavailable(StoreError):
    """The server does not answer, is overloaded or has a full disk: the same request may work later."""


class Fenced(StoreError):
    """Another worker has claimed this log since."""
