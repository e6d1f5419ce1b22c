"""The reading options, and the errors that name them."""

import pytest

from slatelab import InputError, read_log
from slatelab.logs.score_file import read_scores

EVENTS = "request_id,item_id,position,event\nr,a,1,glimpsed\nr,b,2,glimpsed\nr,a,1,click\n"


@pytest.mark.parametrize("command", ["audit", "bias", "evaluate", "fit", "init", "learn"])
def test_every_command_takes_the_option_that_its_error_names(command, save, cli, tmp_path):
    arguments = [command, save(EVENTS), *["--out", tmp_path / "out.csv"] * (command in ("init", "learn"))]
    assert "--event NAME=impression" in cli(*arguments).err
    # Stops at the next fault, which shows that the option reached the reader.
    assert "event_types.glimpsed" in cli(*arguments, "--event", "glimpsed=seen").err


def test_a_hint_is_given_for_the_command_line_and_for_a_study(save):
    with pytest.raises(InputError, match=r'--decimal , \(in a study file, decimal = "." or ","\)'):
        read_log(save('item_id,position,click,revenue\na,1,1,"1,234"\n'))


@pytest.mark.parametrize(
    ("text", "hint"),
    [('item_id,score\na,"1,234"\n', "decimal points"), ("thing,score\na,1\n", "rename it item_id")],
)
def test_a_file_that_takes_no_options_is_told_of_none(text, hint, save):
    with pytest.raises(InputError, match=hint) as refusal:
        read_scores(save(text))
    assert "--" not in str(refusal.value)
