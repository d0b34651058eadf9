"""ONNX Runtime's exceptions. Each name stands for the error of Tenon's that has the same causes."""

from ..errors import Error, InputError, InvalidModelError, ResourceError, UnsupportedError

BY_NAME: dict[str, type[Error]] = {
    "DeviceReset": ResourceError,
    "EPFail": ResourceError,
    "EngineError": Error,
    "Fail": Error,
    "InvalidArgument": InputError,
    "InvalidGraph": InvalidModelError,
    "InvalidProtobuf": InvalidModelError,
    "ModelLoaded": Error,
    "NoModel": InvalidModelError,
    "NoSuchFile": ResourceError,
    "NotFound": ResourceError,
    "NotImplemented": UnsupportedError,
    "RuntimeException": Error,
}


class MissingInputError(InputError, ValueError):
    """ONNX Runtime raises a ValueError for an input that the feed lacks."""
