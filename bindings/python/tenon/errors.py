"""Everything that Tenon refuses raises one of these."""


class Error(Exception):
    """The base of Tenon's errors."""


class InvalidModelError(Error):
    """The model breaks the ONNX specification."""


class UnsupportedError(Error):
    """The model is valid, but needs something that Tenon lacks."""


class InputError(Error):
    """An argument is wrong: an option, or an array's name, type, shape or values."""


class ResourceError(Error):
    """A file, the memory or a device failed."""
