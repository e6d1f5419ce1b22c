"""The report of a comparison of policies."""

from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules

from slatelab.report import sections
from slatelab.report.blocks import Document, Facts, Section
from slatelab.study.analysis.findings import Findings
from slatelab.study.file.settings import Common
from slatelab.study.file.text import StudyText


def frame(text: StudyText, study: Common, body: list[Section]) -> Document:
    """A document with the study's title above, and below, what it takes to run it again."""
    lines = [("Run again", text.command)] if text.command else []
    lines += [("Study hash", text.hash), ("Made by", f"slatelab {version('slatelab')}")]
    return Document(study.title or text.name, study.question, body, Facts(lines))


def document(findings: Findings) -> Document:
    found = (
        import_module(f"{sections.__name__}.{module.name}") for module in iter_modules(sections.__path__)
    )
    modules = sorted(
        (module for module in found if hasattr(module, "ORDER")), key=lambda module: module.ORDER
    )
    return frame(findings.text, findings.study, [s for module in modules for s in module.sections(findings)])
