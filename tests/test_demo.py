"""`make demo`, where perf events are allowed and where they are not."""

import re

import pytest

from support import programs
from support.command import BUILD, ROOT, RUNNER


@pytest.mark.skipif(bool(RUNNER), reason="the demo runs unspool directly")
@pytest.mark.parametrize("is_allowed", [True, False])
def test_demo_finds_the_hot_spot(is_allowed, tmp_path):
    if is_allowed:
        programs.need_perf()
    jail = [] if is_allowed else [programs.build(tmp_path, "no_perf_events.c")]
    output = programs.tool(*jail, ROOT / "demo/run", BUILD, tmp_path / "a folder")
    assert ("samples itself" in output) != is_allowed
    assert re.search(r"Module\n.* find_in_bucket ", output)
    assert re.search(r"find_in_bucket.*\n.* count_distinct\n.* main\n", output)
    page = tmp_path / "a folder/words.html"
    assert str(page) in output.splitlines()[-1] and page.stat().st_size > 10000
