"""One boost template for every visit."""

from typing import ClassVar, Literal, NamedTuple

from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.worlds.storefront.offered import template_numbers


class Static(NamedTuple):
    template: int

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        slate[0] = self.template

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        out[0] = slate[0] == self.template
        return True


class TemplateSettings(PolicySettings):
    """Applies the same boost template to every search."""

    actions: ClassVar[Literal["templates"]] = "templates"
    exact = True

    template: str
    """The template's name, such as `premium`."""

    def build(self, stage: Deployment) -> Static:
        return Static(int(template_numbers([self.template], stage.briefing.templates)[0]))


SETTINGS = TemplateSettings
