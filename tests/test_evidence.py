"""Loss, throttling, damage and modes: every output shows them, and no gate passes over them."""

import pytest

from support import pages, perf_data as pd
from support.command import run, run_json

THROTTLE, UNTHROTTLE = 5, 6
EXCLUDE_KERNEL = 5
MS = 10**6
USUAL = {"main;parse": 3000, "main;render": 1000}
DOUBLED = {stack: 2 * count for stack, count in USUAL.items()}


def clock(user_only=False):
    bits = (pd.SAMPLE_ID_ALL, EXCLUDE_KERNEL) if user_only else (pd.SAMPLE_ID_ALL,)
    return pd.Event("cpu-clock:u" if user_only else "cpu-clock", period=MS, flag_bits=bits)


def written(path, stacks=USUAL, lost=0, throttled_ms=0, kept=1, user_only=False):
    data = pages.named_data(stacks, clock(user_only), period=MS)
    if lost:
        data.lost(lost)
    for _ in range(throttled_ms // 10):
        for kind, time in [(THROTTLE, data.now), (UNTHROTTLE, data.now + 10 * MS)]:
            body = data.words(time, data.id_of(0), data.id_of(0))
            data.kernel_record(kind, body, pid=7, time=time)
    whole = data.file_bytes()
    path.write_bytes(whole[: round(kept * len(whole))])
    return path


def gate(before, after, status, *options, limit=10):
    return run("diff", "--fail-above", limit, *options, before, after, status=status).stderr


FAULTS = {
    "lost": ({"lost": 4000}, "lost 4000 records (50.0%)"),
    "cut": ({"stacks": DOUBLED, "kept": 0.5}, "is cut or damaged, and lacks about 50."),
    "user only": ({"user_only": True}, "sampled user mode only"),
    "throttled": ({"throttled_ms": 4000}, "was throttled"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("is_packed", [False, True])
def test_what_could_hide_a_rise_gives_no_verdict(tmp_path, fault, is_packed):
    options, cause = FAULTS[fault]
    if fault == "cut":  # What is left has to look like the first run.
        options = {"stacks": {"main;parse": 3000, "main;render": 5000}, "kept": 0.5}
    after = written(tmp_path / "after", **options)
    if is_packed:
        run("pack", after, "-o", tmp_path / "packed")
        after = tmp_path / "packed"
    said = gate(written(tmp_path / "before"), after, 1)
    assert f"no verdict: {after} {cause}" in said


@pytest.mark.parametrize("fault", FAULTS)
def test_what_could_fake_a_rise_gives_no_verdict(tmp_path, fault):
    options, cause = FAULTS[fault]
    before = written(tmp_path / "before", **options)
    assert f"{before} {cause}" in gate(before, written(tmp_path / "after", DOUBLED), 1)


def test_a_small_loss_changes_no_verdict(tmp_path):
    before = written(tmp_path / "before", lost=20)
    gate(before, written(tmp_path / "same", lost=20), 0)
    gate(before, written(tmp_path / "slower", DOUBLED, lost=20), 3)


def test_a_loss_is_weighed_against_each_function_and_the_limit(tmp_path):
    files = written(tmp_path / "before"), written(tmp_path / "after", lost=300)
    assert "could hide or fake a rise of 10%" in gate(*files, 1)
    gate(*files, 0, limit=40)
    gate(*files, 1, "--shares")


def test_a_rise_that_loss_cannot_explain_is_a_regression(tmp_path):
    gate(written(tmp_path / "before"), written(tmp_path / "after", DOUBLED, lost=9000), 3)


def test_a_filter_can_make_the_modes_alike(chain, tmp_path):
    files = []
    for user_only in [False, True]:
        data = pd.PerfData(clock(user_only))
        pages.add_samples(data, data.map_program(chain, 7), "main leaf", 100, period=MS)
        files.append(data.write(tmp_path / f"{user_only}"))
    gate(*files, 1)
    gate(*files, 0, "--user")


def test_different_events_pass_only_if_shares_are_asked_for(tmp_path):
    files = written(tmp_path / "a"), pages.recording_of(tmp_path / "b", DOUBLED)
    assert "measures page-faults" in gate(*files, 1)
    gate(*files, 0, "--shares")


def test_a_folded_line_that_was_left_out_gives_no_verdict(tmp_path):
    (tmp_path / "a").write_text("main;a 100\nmain;b 100\n")
    (tmp_path / "b").write_text("main;a 100\nmain;b 100\nmain;c 1,000\n")
    assert "lacks an unknown amount" in gate(tmp_path / "a", tmp_path / "b", 1)


def test_the_output_is_written_without_a_verdict(tmp_path):
    files = written(tmp_path / "before"), written(tmp_path / "after", lost=4000)
    gate(*files, 1, "-o", tmp_path / "table")
    assert "; lost 4,000 records (50.00%)" in (tmp_path / "table").read_text()
    run("diff", *files)


@pytest.fixture
def flawed(tmp_path):
    return written(tmp_path / "flawed", lost=1000, throttled_ms=4000, user_only=True)


def test_every_json_has_the_shares(flawed, tmp_path):
    cut = written(tmp_path / "cut", kept=0.75)
    for command in [["info"], ["doctor"], ["report"], ["annotate", "parse"], ["diff", flawed]]:
        documents = [run_json(*command, path) for path in [flawed, cut]]
        first, second = [document.get("after", document) for document in documents]
        assert (first["lost"], first["lost_percent"], first["damaged"]) == (1000, 20, False)
        assert (first["throttled"], first["throttled_percent"]) == (4000, 50)
        assert first["throttled_nanoseconds"] == 4000 * MS
        assert first.get("events", [first])[0]["modes"] == ["user"]
        assert second["damaged"] and second["damaged_percent"] == pytest.approx(25, abs=0.5)
        assert second.get("events", [second])[0]["modes"] == ["user", "kernel"]


def test_info_and_doctor_say_so(flawed, tmp_path):
    info, doctor = run("info", flawed).stdout, run("doctor", flawed).stdout
    assert "1,000 records (20.00%)" in info and "400 times for 4.00 s" in info
    assert "user only" in info
    assert "20.00%  records lost" in doctor and "%  sampling throttled" in doctor
    assert "cpu-clock:u sampled user only" in doctor
    assert "%  file cut or damaged" in run("doctor", written(tmp_path / "cut", kept=0.75)).stdout
