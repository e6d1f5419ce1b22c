from slatelab.study.execution.paired import NamedPolicy, play_together


def play_run(world, policies, *, seed, run, draw, days):
    """The measures of each policy in one paired run."""
    named = [NamedPolicy(name, policy) for name, policy in policies.items()]
    measures = play_together(world.stage(seed, run, draw, days), named, seed, run)
    return dict(zip(policies, measures, strict=True))
