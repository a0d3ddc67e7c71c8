"""Exceptions that the command line reports without a traceback."""


class UserError(ValueError):
    """Invalid input or configuration. The message gives the location, value and remedy."""


class DivergedError(UserError):
    """The loss or its gradient is NaN or infinite."""

    def __str__(self) -> str:
        return (
            "training diverged: the loss or its gradient is not finite. Lower the learning rates "
            "in [training.optimizer], or set the config's precision to float32"
        )
