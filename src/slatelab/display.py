"""Results that a notebook shows as their report."""

from pkgutil import resolve_name
from typing import ClassVar


class Displayed:
    """The reports' code lies above that of the results, so it is named here, and loaded when it is needed."""

    _report: ClassVar[str]  # MODULE:FUNCTION, which gives its document

    def _repr_html_(self) -> str:
        return resolve_name("slatelab.report.html:to_fragment")(resolve_name(self._report)(self))
