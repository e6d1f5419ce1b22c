"""A document as one offline page, or as a part of a notebook."""

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from slatelab.report.blocks import Document, Facts, Headline, Plot
from slatelab.report.style import render


def to_html(document: Document) -> str:
    return _rendered("page.html", document)


def to_fragment(document: Document) -> str:
    """Its styles reach nothing around it."""
    return _rendered("document.html", document)


def _rendered(template: str, document: Document) -> str:
    loader = PackageLoader("slatelab", "report")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests["instance"] = isinstance
    page = environment.get_template(template)
    return page.render(document=document, svg=_inline_svg, Facts=Facts, Headline=Headline, Plot=Plot)


def _inline_svg(plot: Plot) -> Markup:
    svg = render(plot).decode()
    return Markup(svg[svg.index("<svg") :])
