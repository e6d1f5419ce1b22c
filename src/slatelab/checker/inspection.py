"""The tests behind `slatelab check`. They run the plug-in as Python, so that errors name their line."""

import inspect
import pickle
import random
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from types import FunctionType, ModuleType

import numpy as np

from slatelab.checker.probes import draw_once, false_attention, false_propensity, sample, uneven
from slatelab.clicks.plugin.settings import ClickPluginSettings
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy, Visit
from slatelab.engine.driver import Lookahead
from slatelab.engine.random import generator
from slatelab.errors import RunError
from slatelab.plugins.contract import Mistake, attributes_of
from slatelab.plugins.kept import read_by_update
from slatelab.plugins.settings import PluginSettings
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.plugin.settings import PolicyPluginSettings
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.worlds.contract import Stage, World, WorldSettings

FALSE_ALARMS = 1e-6  # the most that a right plug-in risks in one check
_ALPHA = FALSE_ALARMS / 10  # for each statistical test; a check makes at most seven
_VISITS = 1_000
_SECONDS = 2.0  # a slow plug-in is given fewer visits
_PLAIN = (int, float, str, type(None), np.generic, np.random.Generator, ModuleType, FunctionType, type)

Verdicts = dict[str, str | None]  # by topic: what is wrong, or None


def inspect_plugin(
    settings: PluginSettings, world: WorldSettings, policy: PolicySettings, days: int
) -> Verdicts:
    """`settings` is the plug-in's table: `world`, its click model, or `policy`."""
    in_python = settings.model_copy(update={"compiled": False})
    if isinstance(in_python, PolicySettings):
        policy = in_python
    else:
        world = (
            in_python
            if isinstance(in_python, WorldSettings)
            else world.model_copy(update={"clicks": in_python})
        )
    verdicts: Verdicts = {}
    try:
        for topic, finding in _tests(in_python, world, policy, days):
            verdicts[topic] = verdicts.get(topic) or finding
    except Mistake as mistake:
        verdicts[mistake.topic] = str(mistake)
    return verdicts


def _tests(
    settings: PluginSettings, world: WorldSettings, policy: PolicySettings, days: int
) -> Iterator[tuple[str, str | None]]:
    loaded, before = world.load(), _global_generators()
    stage = loaded.stage(0, 0, 0, days)
    pages = _pages(stage, policy, _VISITS, _SECONDS)
    yield "errors", None
    if isinstance(settings, PolicySettings):
        topics = "repeated items", "unknown items", "non-finite scores"
        yield from ((topic, None) for topic in topics[: 2 if "select" in settings.plugin.methods else 3])
    used = [name for name, state in _global_generators().items() if before.get(name, state) != state]
    if used:
        yield "global random state", f"it uses the global generator of {used[0]}; draw from rng instead"
    elif _pages(loaded.stage(0, 0, 0, days), policy, len(pages), np.inf) != pages:
        cause = "it uses an unseeded generator, the clock, or state that its instances share"
        yield "global random state", f"two runs with the same seed differ: {cause}; draw from rng instead"
    yield "global random state", None
    if isinstance(settings, PolicyPluginSettings):
        yield from _policy_tests(settings, loaded, days, len(pages))
    elif isinstance(settings, ClickPluginSettings) and "browse" in settings.plugin.methods:
        briefing, rng = stage.briefing, generator("check")
        model = settings.state(briefing.slots, briefing.candidates, rng)
        yield "false attention", false_attention(model, briefing.slots, briefing.candidates, rng, _ALPHA)


def _policy_tests(
    settings: PolicyPluginSettings, world: World, days: int, visits: int
) -> Iterator[tuple[str, str | None]]:
    """Without its wrappers: at the first visit, early on, and later."""
    rng, methods = generator("check"), settings.plugin.methods
    for served in (0, visits // 20, visits // 2):
        stage = world.stage(0, 0, 0, days)
        instance = settings.plugin.instance(settings.as_seen(stage.briefing))
        policy, visit = _after(stage, settings, instance, served)
        yield "state in select", _state_in_select(instance, policy, visit)
        if "propensities" in methods:
            finding = false_propensity(sample(policy, visit, rng, state=True), visit.candidates, _ALPHA)
            yield "false propensities", finding and f"at visit {served + 1}, {finding}"
        # Whatever a policy prefers, the place of its choice in a shuffled list is uniform.
        places = sample(policy, visit, rng, shuffle=True).places
        biased = any(uneven(column, len(visit.candidates), _ALPHA / visit.slots) for column in places.T)
        hint = "look each one up by its id, as in scores[visit.candidates], and in select break ties with rng"
        yield "bias in ties", f"its slates follow the order of visit.candidates; {hint}" if biased else None
    if {"select", "update"} <= methods:
        yield "bias in ties", _bias_by_id(settings, world.stage(0, 0, 0, days), rng)


def _state_in_select(instance: object, policy: Policy, visit: Visit) -> str | None:
    """Scratch does no harm: the same draw leaves it the same, and `update` does not read it."""
    states = []
    for key in (1, 1, 2, 3):
        draw_once(policy, visit, key)
        states.append({name: _content(value) for name, value in attributes_of(instance).items()})
    first, again, *others = states
    for name in first:
        if first[name] != again.get(name):
            return f"each choice changes self.{name}, though a visit may have many or none; do that in update"
        if name in read_by_update(type(instance)) and any(first[name] != other.get(name) for other in others):
            return f"choosing changes self.{name}, which update reads; keep it with the page, in visit.memo"
    return None


def _content(value: object) -> bytes | None:
    try:
        return None if isinstance(value, np.random.Generator | Briefing) else pickle.dumps(value)
    except Exception:  # such as an open file
        return None


def _bias_by_id(settings: PolicyPluginSettings, stage: Stage, rng: np.random.Generator) -> str | None:
    """A learner that holds nothing which tells items apart must start by treating them alike."""
    facts = settings.as_seen(stage.briefing)
    instance = settings.plugin.instance(replace(facts, vectors=np.ones_like(facts.item_vectors)))
    (policy, first), favourites = _after(stage, settings, instance, 0), set()
    # Two visits, since going through the catalogue by the visit's or the user's number is no bias.
    for visit in (first, first._replace(number=1, user=int(first.user == 0 and facts.users > 1))):
        drawn = sample(policy, visit, rng)
        if not all(uneven(column, len(visit.candidates), _ALPHA / 2) for column in drawn.places.T):
            return None
        favourites.add(np.bincount(drawn.slates[:, 0]).argmax())
    if len(favourites) > 1 or not all(_is_blank(value, facts.items) for value in _holdings(instance)):
        return None
    return f"while all items are equal, it puts item {favourites.pop()} first most often; break ties with rng"


def _holdings(instance: object) -> Iterator[object]:
    """Its attributes, and the globals that its methods name."""
    for name, value in inspect.getmembers_static(instance):
        if isinstance(value, FunctionType):
            yield from (value.__globals__.get(used) for used in value.__code__.co_names)
            yield from (cell.cell_contents for cell in value.__closure__ or ())
        elif not name.startswith(("__", "_abc_")):
            yield value


def _is_blank(value: object, items: int) -> bool:
    """Whether it surely says nothing about any one item."""
    if isinstance(value, Briefing):
        return not value.history[1].any()
    if isinstance(value, dict | set):
        return not value
    if isinstance(value, list | tuple) and all(isinstance(entry, int | float) for entry in value):
        value = np.array(value)
    if not isinstance(value, np.ndarray):
        return isinstance(value, _PLAIN)
    if value.dtype.kind != "f":
        return bool((value == value.flat[:1]).all() if value.size else True) or np.array_equal(
            value, np.arange(items)
        )
    return all(
        (value == value.take([0], axis)).all() for axis, size in enumerate(value.shape) if size == items
    )


def _pages(stage: Stage, policy: PolicySettings, visits: int, seconds: float) -> list[bytes]:
    """The slate, rewards and attraction of a run's first visits, without the policy's wrappers."""
    driver = deploy(
        stage,
        NamedPolicy("", policy, table=""),
        build=policy.ranker if isinstance(policy, RankerSettings) else None,
    )
    pages, deadline = list[bytes](), np.inf
    while not driver.finished and len(pages) < visits and time.perf_counter() < deadline:
        try:
            driver.play(len(pages) + 1)
        except RunError as error:
            if isinstance(mistake := error.__cause__, Mistake):
                raise Mistake(f"at visit {len(pages) + 1}, {mistake}", mistake.topic) from mistake
            raise
        pages.append(b"".join(np.asarray(part).tobytes() for part in driver.run.page))
        deadline = min(deadline, time.perf_counter() + seconds)  # the first visit pays for compiling
    return pages


def _after(
    stage: Stage, settings: PolicyPluginSettings, instance: object, served: int
) -> tuple[Policy, Visit]:
    """The instance as a policy that has served so many visits, and the visit that comes next."""
    built: list[tuple[Policy, Lookahead | None]] = []

    def build(deployment: Deployment) -> Policy:
        built.append((settings.adapt(instance, deployment), deployment.lookahead))
        return built[0][0]

    driver = deploy(stage, NamedPolicy("", settings, table=""), build=build)
    driver.step(0)
    driver.play(served)
    policy, lookahead = built[0]
    assert lookahead
    (visit,), (features,), candidates = lookahead(1, stage.briefing.widest)
    *numbers, request, offered = visit.tolist()
    return policy, Visit._make((*numbers, candidates[:offered], features, request, driver.run.memo, False))


def _global_generators() -> dict[str, bytes]:
    states: dict[str, object] = {"numpy.random": np.random.get_state(), "random": random.getstate()}
    if (torch := sys.modules.get("torch")) is not None:
        states["torch"] = torch.get_rng_state().tolist()
    return {name: pickle.dumps(state) for name, state in states.items()}
