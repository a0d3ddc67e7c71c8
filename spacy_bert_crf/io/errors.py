"""The error of an input that a command-line option can fix."""

from spacy_bert_crf.util.errors import UserError


class OptionError(UserError):
    """A message that ends with an option's name, which a command may replace with its own."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__(message, option)
        self.message, self.option = message, option

    def __str__(self) -> str:
        return f"{self.message} {self.option}"
