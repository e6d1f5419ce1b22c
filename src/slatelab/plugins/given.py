"""A class or function that the Python API was given in place of a file's name."""

import pickle
import pickletools
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cloudpickle

from slatelab.engine.sources import digest, source_files
from slatelab.plugins.inputs import library_stamp


@dataclass(frozen=True)
class Given:
    """It travels to workers by value, with the functions and globals that it uses."""

    cls: Any  # or a function
    pickled: bytes
    stamp: str

    @staticmethod
    def of(cls: Any) -> "Given":
        """Raises ValueError."""
        module = sys.modules.get(cls.__module__)
        with ExitStack() as undo:
            if (
                source_files([cls.__module__])
                and cls.__module__ not in cloudpickle.list_registry_pickle_by_value()
            ):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                pickled = cloudpickle.dumps(cls)
            except (pickle.PicklingError, TypeError) as error:
                raise ValueError(
                    f"{cls.__name__} uses a global that cannot be sent to workers ({error}); make it in the "
                    "constructor, or put the class in a file and give FILE.py:CLASS"
                ) from error
        strings = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
        return Given(cls, pickled, digest(pickled, library_stamp(strings)))

    @property
    def compiled_stamp(self) -> str:
        return self.stamp

    @property
    def name(self) -> str:
        return self.cls.__name__

    def load(self) -> Any:
        return self.cls

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (self.pickled, self.stamp)


def _unpickled(pickled: bytes, stamp: str) -> Given:
    return Given(pickle.loads(pickled), pickled, stamp)
