"""A user's click model inside the loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from slatelab.clicks.pbm import PositionBased
from slatelab.clicks.state import browse
from slatelab.engine.briefing import Briefing
from slatelab.engine.callback import Callback, is_set
from slatelab.engine.contract import Page
from slatelab.engine.random import Key
from slatelab.plugins.frames import page_frame
from slatelab.plugins.methods import Method, ask
from slatelab.plugins.settings import PluginSettings


class ClickPlugin(NamedTuple):
    on_attend: Method
    on_browse: Method
    recipe: Callback  # builds this state anew, in a worker that unpickles the world

    def attend(self, page: Page) -> None:
        ask(self.on_attend, page_frame(page, np.uint64(0), page.attention), page.attention)

    def browse(self, page: Page, key: Key) -> None:
        """Follows `attend`."""
        if is_set(self.on_browse.body):
            ask(self.on_browse, page_frame(page, key, page.rewards), page.rewards)
        else:
            browse(PositionBased(page.attention), page, key)

    def __reduce__(self) -> tuple[object, ...]:
        return self.recipe.owner, ()


def click_plugin(settings: PluginSettings, slots: int, items: int, seed: int) -> ClickPlugin:
    methods = settings.methods(
        settings.plugin.instance(Briefing(slots, 0, np.array([0, items]), stream=(seed,)))
    )
    recipe: Callable[..., Any] = partial(click_plugin, settings, slots, items, seed)
    return ClickPlugin(methods["attend"], methods["browse"], Callback.to_python(recipe))
