"""A click model inside the loop: a NamedTuple with these hooks as methods.

After `attend`, `follow` or `click`, attention x attraction is a position's chance of a click. To keep it so,
a model may overwrite `page.attraction`. Fill that in anew before each call.
"""

from typing import Protocol

from slatelab.engine.contract import Page
from slatelab.engine.kernels import hook, role
from slatelab.engine.random import Key


@hook
def browse(model: "ClickModel", page: Page, key: Key) -> None:
    """Draw the page's clicks into `page.rewards`, given its slate and attraction."""
    raise NotImplementedError


@hook
def attend(model: object, page: Page) -> None:
    """Set `page.attention`: each position's chance of being examined, before any click is known."""
    raise NotImplementedError


@hook
def follow(model: "ClickModel", page: Page) -> None:
    """Set `page.attention` given the clicks above each position, which `page.rewards` holds."""
    attend(model, page)


@hook
def click(model: "ClickModel", page: Page, key: Key) -> None:
    """`attend` and `browse`, in one call from the loop."""
    attend(model, page)
    browse(model, page, key)


@role(attend, click)
class ClickModel(Protocol):
    def attend(self, page: Page) -> None: ...

    def browse(self, page: Page, key: Key) -> None: ...
