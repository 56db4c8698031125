"""Asking questions of the HTML page: it agrees with the command, and keeps its user's place.

Starting a browser costs more than many tests do, and loading a page more than many checks.
"""

import random
import re
import shutil

import pytest

from support import packed, pages, perf_data as pd, pmclog, programs, recorder, syscap
from support.command import RUNNER, run, run_json
from support.viewer import (
    MS,
    chips,
    color_at,
    cut_off,
    drawn_labels,
    facts,
    frame_at,
    functions,
    in_flame,
    known_page,
    offered_command,
    on_timeline,
    page_of,
    page_of_folded,
    rows_of,
    run_offered,
    search,
    section,
    shown_count,
    tracks,
    tree_names,
)

ODD = "it's $(touch x) a\\'b[0].*(\t"
STACKS = [
    "main;walk;visit;walk;visit;walk;hash",
    "main;walk;walk",
    "main;load;walk;hash",
    "main;load;read",
    f"main;{ODD};hash",
    "hash",
]
ODD_SHOWN = ODD.replace("\t", r"\x09")
SECOND = 10**9


@pytest.fixture(scope="module")
def known(chain, tmp_path_factory):
    return known_page(chain, tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """3,000 samples at odd times in under a second. Thread 11923 has two names in turn."""
    chance, data = random.Random(1), pd.PerfData()
    add = pages.sampler_of(data, STACKS)
    data.exec(7, "app")
    data.fork(7, 7, tid=11923)
    data.comm(7, "a-long-threads-", tid=11923)
    for i in range(3000):
        if i == 2000:
            data.comm(7, "renamed", tid=11923)
        time = data.now + chance.randrange(1, 600_000)
        add(chance.choice(STACKS), tid=chance.choice([7, 11923]), time=time, period=300_000)
    return page_of(data.write(tmp_path_factory.mktemp("busy") / "-it's busy.data"))


def check_command(browser, page, shell="bash"):
    """The table of functions is just what the offered command gives."""
    report = run_offered(browser, page.parent, shell)
    (event,) = report["events"]
    assert shown_count(browser) == event["samples"] > 0
    expected = {
        (row["name"].replace("\t", r"\x09"), key): 100 * row[key] / event["weight"]
        for row in report["rows"]
        for key in ["self", "total"]
    }
    shown = {
        (name, key): float(share[:-1] or 0)
        for name, shares in functions(browser).items()
        for key, share in zip(["self", "total"], shares)
    }
    assert shown == pytest.approx(expected, abs=0.00501)


def type_range(browser, start, end):
    browser.evaluate(f"(from.focus(), from.value = '{start}', to.value = '{end}')")
    browser.press("Enter")


def test_a_range_is_just_what_it_shows(browser, busy):
    browser.open(busy, "#tab=functions")
    browser.drag(on_timeline(browser, 0.0337), on_timeline(browser, 0.6011))
    for keys in ["", "+]"]:
        browser.press(*keys)
        ends = re.match(r"(0\.\d{1,4}) s to (0\.\d{1,4}) s", chips(browser)[0]).groups()
        assert tuple(browser.each("#range input", "it.value")) == ends
        report = run_json("report", "--time", "+{},+{}".format(*ends), busy.with_suffix(""))
        assert shown_count(browser) == report["events"][0]["samples"] < 3000
    browser.press("r", *"+.1234567", "Tab", *"0,5s", "Enter")
    assert chips(browser) == ["0.1234567 s to 0.5 s (377 ms)"]
    browser.click(".track .label", "a-long")
    browser.press("c")
    assert browser.is_shown("#command-text") and not browser.text("#command-doubts")
    assert browser.text("#command-text").endswith("+0.5 --tid 11923 --comm a-long-threads-")
    browser.evaluate("void (document.oncopy = () => (window.copied = `${getSelection()}`))")
    browser.press("Enter")
    assert browser.evaluate("copied") == browser.text("#command-text")
    check_command(browser, busy)
    for start, end, cause in ("-1", "2", "Give seconds"), ("0.3", "0.2", "end after it starts"):
        type_range(browser, start, end)
        assert cause in browser.evaluate("document.activeElement.validationMessage")
        assert chips(browser)[0].startswith("0.1234567 s to 0.5 s")
        browser.click("#title")


def test_the_command_repeats_how_the_page_was_written(one_browser, busy, tmp_path):
    """Merged recordings have a first sample each, so it goes by their own clock."""
    early = pages.recording_of(tmp_path / "-early", {"main;load": 50}, pd.Event(), time=10**8)
    shutil.copy(busy.with_suffix(""), tmp_path / "late")
    options = ["--weight", "samples", "--tid", 7, "--ignore", "^read$", "--time", ",99"]
    run("export", "-o", "page.html", *options, "--", early.name, "late", cwd=tmp_path)
    one_browser.open(tmp_path / "page.html", f"#tab=functions&range=0,{1200 * MS}")
    assert "./-early late" in offered_command(one_browser) and "0.1,1.3" in offered_command(
        one_browser
    )
    check_command(one_browser, tmp_path / "page.html")
    one_browser.click("#filtered")
    assert one_browser.texts("#recording > pre") == ["--tid 7 --time ,99 --ignore '^read$'"]


def test_a_range_stays_within_what_the_page_has(one_browser, busy, tmp_path):
    shutil.copy(busy.with_suffix(""), tmp_path / "busy")
    page = page_of(tmp_path / "busy", "--time", "+0.2,+0.4", "--focus", "walk")
    one_browser.open(page, f"#tab=functions&range={100 * MS},{900 * MS}")
    assert chips(one_browser) == ["0.2 s to 0.4 s (200 ms)"]
    check_command(one_browser, page)
    choose(one_browser, "load", "Focus")
    one_browser.press("c")
    assert "replaces the page's own --focus" in one_browser.text("#command-doubts")


def choose(browser, name, choice):
    browser.click("#functions .row", name, button="right")
    browser.click("#menu button", choice)


def test_a_frames_menu_filters_as_the_command_does(browser, busy):
    browser.open(busy).click_at(in_flame(browser, 0.01, 2), button="right")
    browser.click("#menu button", "Hide")
    assert chips(browser) == ["Hide: main"] and frame_at(browser, 0.01, 2)[0] == "walk"
    browser.press("3")
    choose(browser, "hash", "Hide")
    choose(browser, "visit", "Ignore")
    assert "[hidden]" in functions(browser) and "hash" not in functions(browser)
    check_command(browser, busy)
    browser.click("#functions .row", "touch x")
    browser.press("m", "ArrowDown", "ArrowDown", "Enter")
    assert functions(browser) == {ODD_SHOWN: ("100.00%", "100.00%")}
    for shell in filter(shutil.which, ["bash", "zsh"]):
        check_command(browser, busy, shell)
    assert not (busy.parent / "x").exists()
    browser.click(".chip", "Hide: hash")
    assert set(functions(browser)) == {ODD_SHOWN, "hash"}


def test_recursion_has_one_rule(browser, busy):
    browser.open(busy, "#tab=functions").click("#functions .row", "walk")
    for kind in ["callers", "callees"]:
        browser.click(".action", kind)
        assert offered_command(browser).endswith(f"--{kind} walk")
        (top,) = run_offered(browser, busy.parent)["rows"]
        expected = {row["name"]: [f"{row['total_samples'] / 30:.2f}%"] for row in top["children"]}
        assert len(expected) == 3 and section(browser, kind.title()) == expected
        name, share = frame_at(browser, 0.01, 2)
        assert [share] == expected[name]


def test_search_is_literal_and_knows_names_as_they_are_drawn(browser, tmp_path):
    stacks = "app;less<int>::operator() 50\napp;text::operator+= 24\napp;f[...] 16\napp;a.c 6\n"
    page = page_of_folded(tmp_path, stacks + "app;abc 4\n")
    run("export", "-o", tmp_path / "graph.svg", tmp_path / "stacks")
    shares = {
        **{"operator()": 50, "operator+=": 24, "a.c": 6, "f[...]": 16, " abc ": 4},
        **{"less<…>::operator()": 50, "less<...>::": 50, "…operator()": 50, "text::op…": 24},
        **{"/a.c/": 10, "/operator()/": 74, r"/^\S+\(/": 50},
    }
    for path in page, tmp_path / "graph.svg":
        browser.open(path)
        found = {query: search(browser, query) for query in shares}
        assert found == {query: f"{share}.00% match" for query, share in shares.items()}
        others = [search(browser, query) for query in ["a|b", "/(/", " "]]
        assert others == ["No match", "Bad expression", ""]


def test_back_undoes_steps_but_not_tastes(browser, known):
    def seen():
        theme = browser.evaluate("document.documentElement.dataset.theme")
        query = browser.evaluate("document.getElementById('search').value")
        return query, browser.texts("#details .whole-name"), theme

    browser.open(known).press("/", *"leaf", "Enter")
    browser.click("#details .entry", "leaf")
    browser.click("[data-title=Callers] .entry", "middle")
    browser.press("t")
    assert seen() == ("leaf", ["middle"], "dark")
    for expected in ("leaf", ["leaf"]), ("leaf", []), ("", []):
        browser.back()
        assert seen() == (*expected, "dark")
    assert browser.evaluate("location.hash") == "#theme=dark"


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """200 compilers, each for 5 ms and busier than the last; then a deep stack in two threads."""
    data, deep = pd.PerfData(), ";".join(["main", *(f"f{i}" for i in range(2, 100))])
    add = pages.sampler_of(data, ["main;compile", deep])
    for i in range(200):
        data.exec(1000 + i, "cc1")
        for sample in range(2):
            time = 2 * SECOND + (5 * i + sample) * MS
            add("main;compile", pid=1000 + i, time=time, period=10_000 + i)
    for pid in 5000, 6000:
        data.exec(pid, "ld")
        data.fork(pid, pid, tid=pid + 1)
        for tid in pid, pid + 1:
            add(deep, pid=pid, tid=tid, time=data.now + MS, period=MS)
    return page_of(data.write(tmp_path_factory.mktemp("crowd") / "crowd.data"))


def is_in_sight(browser, selector, text, holder):
    row, box = browser.box(selector, text), browser.box(holder)
    return box["top"] - 1 <= row["top"] and row["bottom"] <= box["bottom"] + 1


def test_a_link_shows_what_its_sender_saw(browser, crowd):
    browser.open(crowd, "#tab=tree&threads=198")
    assert chips(browser) == ["cc1 1198"]
    assert is_in_sight(browser, ".track.chosen", "1198", "#tracks")
    browser.press("Escape")
    search(browser, "f70")
    browser.press("Enter", "ArrowUp", "ArrowUp", "Enter", "Escape")
    before = tree_names(browser)[-9:]
    assert "f68" in before and "f69" not in before
    browser.open(crowd, browser.evaluate("location.hash"))
    assert tree_names(browser)[-9:] == before
    assert is_in_sight(browser, "#tree-rows-cursor", "", "#tree")
    path = browser.evaluate("new URLSearchParams(location.hash.slice(1)).get('row')")
    browser.open(crowd, f"#zoom={path}").next_frame()
    assert chips(browser) == ["Zoom: f68"] and frame_at(browser, 0.5, 3)[0] == "f68"


def test_one_run_can_be_found_among_hundreds(browser, crowd):
    browser.open(crowd)
    assert tracks(browser) == ["All 204 threads", "cc1 200 processes", "ld 2 processes"]
    corner = browser.box("#tracks")
    corner = corner["right"] - 4, corner["bottom"] - 4
    browser.drag(corner, (corner[0], corner[1] + 200))
    height = browser.box("#tracks")["height"]
    browser.click(".track:nth-child(3) .arrow")
    assert tracks(browser)[3:] == ["ld pid 5000", "ld pid 6000"]
    browser.click(".track .label", "pid 6000")
    assert chips(browser) == ["ld 6000, 2 threads"]
    browser.click(".track:nth-child(2) .arrow")
    assert tracks(browser)[2:6] == [f"cc1 {pid}" for pid in range(1000, 1004)]
    assert browser.box("#tracks")["height"] == height > 250
    browser.click(".chip")
    type_range(browser, "0.499", "0.512")
    browser.click("#time-zoom")
    assert tracks(browser)[2:] == ["cc1 1100", "cc1 1101", "cc1 1102"]
    about = browser.each(".track .label", "it.title")[3]
    assert about == "cc1 1101\nprocess 1101, sampled from 0.505 s to 0.506 s"
    type_range(browser, "5", "6")
    assert not tracks(browser)
    assert "Nothing" in browser.evaluate("getComputedStyle(tracks, '::before').content")


def test_nothing_is_cut_in_a_narrow_window(browser, busy, tmp_path):
    browser.open(busy, f"#tab=functions&range=30123456,{540 * MS}&threads=0,1")
    try:
        for width in 990, 880, 400:
            browser.resize(width, 800)
            browser.click("#functions .row", "walk")
            parts = "#summary, .chip .name, .label small, .figures > *, nav button:not([hidden])"
            assert cut_off(browser, parts) == [] and "11923" in browser.texts(".label small")
            assert set(cut_off(browser, "#functions .name")) <= {ODD_SHOWN}
            assert browser.box("#functions .function")["width"] > 0.4 * width
        browser.press("2")
        assert cut_off(browser, "#tree .row:nth-child(-n+4) .name") == []
    finally:
        browser.resize(1280, 800)


def test_a_source_line_keeps_its_number(browser, tmp_path):
    source = tmp_path / f"{'very_long_' * 9}name.c"
    source.write_text("\n" * 12344 + "int main(void) { return 0; }\n")
    programs.tool("cc", "-g", source, "-o", tmp_path / "app")
    data = pd.PerfData()
    pages.add_samples(data, data.map_program(tmp_path / "app", 7), "main", 1)
    browser.open(page_of(data.write(tmp_path / "perf.data"))).click("#details .entry")
    assert browser.texts(".line") == [":12345"] and cut_off(browser, ".line") == []


def test_inverting_says_what_it_counts_and_tells_callers_apart(browser, tmp_path):
    callers = [
        f"table<{key}, {value}, allocator_with_a_long_name>::insert"
        for key in ["int", "text"]
        for value in "AB"
    ]
    stacks = "".join(f"app;main;{name};grow {40 - i}\n" for i, name in enumerate(callers))
    noise = "".join(f"app;other;noise{i};spin 1\n" for i in range(46))
    browser.open(page_of_folded(tmp_path, stacks + noise), "#tab=tree&search=main")
    assert not browser.is_shown("#caption")
    browser.press("i")
    assert "self cost only" in browser.text("#caption")
    assert tree_names(browser)[:3] == ["grow", "table<…>::insert", "main"]
    assert browser.text("#tree-rows-cursor .matched") == "main"
    hints = ["[int A]", "[int B]", "[text A]", "[text B]"]
    assert browser.texts("#tree .hint") == hints
    browser.click("#tree .row", "grow")
    assert browser.texts("[data-title=Callers] .hint") == hints
    browser.press("1")
    assert frame_at(browser, 0.1, 1) and browser.texts("#tooltip .figures > *")[0] == "Self"
    labels = drawn_labels(browser)[2]
    assert labels == [f"table<…>::insert {hint}" for hint in hints]
    assert search(browser, labels[0]) == "20.00% match"


def focused(browser):
    return browser.evaluate("document.activeElement.id || document.activeElement.textContent")


def test_keys_keep_the_range_in_sight_and_the_focus_in_place(browser, known):
    browser.open(known, "#threads=0").press("+", "+", "z", "]", "]")
    chosen = browser.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")
    edges = "['--from', '--to'].map((end) => parseFloat(it.style.getPropertyValue(end)))"
    ((left, right),) = browser.each("#timeline", edges)
    assert "window" in chosen and right - left == pytest.approx(
        browser.box("#ruler")["width"], abs=20
    )
    browser.evaluate("document.getElementById('tab-flame').focus()")
    for key, tab in ("ArrowRight", "tree"), ("End", "recording"), ("ArrowRight", "flame"):
        browser.press(key)
        assert focused(browser) == f"tab-{tab}" and browser.is_shown(f"#{tab}")
    browser.press("Tab", "Enter")
    assert focused(browser) == "app 7×"
    browser.press("Enter")
    assert focused(browser) == "flame" and not chips(browser)


@pytest.fixture(scope="module")
def capture(chain, tmp_path_factory):
    """A mark and a counter start before the samples do."""
    made, start = syscap.Capture(), 2 * SECOND
    made.process(7, "app")
    at = made.map_program(chain, 7)
    made.mark("boot", "early", "", 30 * MS, pid=7, time=start - 20 * MS)
    made.define_counter(1, "Errors", "Rate", 1.25e-8, time=start - 10 * MS)
    for i in range(100):
        made.sample(7, [pd.USER, at["main"]], time=start + i * MS)
    for time, value in (30, 0.0004), (60, 0.0001):
        made.set_counters({1: value}, time=start + time * MS)
    return page_of(made.write(tmp_path_factory.mktemp("capture") / "capture"))


def test_counters_have_a_scale_and_keys_read_them(browser, capture):
    browser.open(capture)
    assert browser.text(".scale") == "0 to 0.0004"
    browser.evaluate("document.getElementById('tracks').focus()")
    browser.press("End", "ArrowRight")
    assert browser.text("#spoken") == "Rate: 0.0000000125 at 10.0 ms early"
    browser.press("ArrowRight", "ArrowRight")
    assert browser.is_shown("#tooltip") and browser.text("#tooltip b") == "Rate: 0.0001"
    browser.press("Enter")
    assert chips(browser) == ["0 s to 0.06 s (60.0 ms)"]


def test_no_time_is_negative(browser, capture):
    browser.open(capture, "#tab=marks")
    assert rows_of(browser, "#marks .row")[0][0] == "20.0 ms early"
    assert browser.texts(".tick")[0] == "0.00 s"
    browser.click("#marks .row")
    assert chips(browser) == ["0 s to 0.01 s (10.0 ms)"]
    browser.drag(on_timeline(browser, 0.01), on_timeline(browser, 0.5))
    browser.press("[", "3")
    assert chips(browser)[0].startswith("0 s to ")
    check_command(browser, capture)
    type_range(browser, "0.05", "0.06")
    browser.click("#tab-marks")
    assert browser.text("#empty") == "There is no mark in this range."


def test_a_log_with_times_in_whole_seconds(browser, chain, tmp_path):
    log = pmclog.Log(abi=3)
    log.allocate()
    log.exec(7, chain)
    for second, count in enumerate([3, 5, 2000, 7]):
        for _ in range(count):
            log.sample(7, [0x1000], tsc=(second + 1) * pmclog.FREQUENCY)
    page = page_of(log.write(tmp_path / "old.pmc"))
    browser.open(page, "#tab=functions")
    alphas = "[...it.getContext('2d').getImageData(0, it.height - 1, it.width, 1).data]"
    assert all(browser.each(".track canvas", alphas)[0][3::4])
    browser.drag(on_timeline(browser, 0.3), on_timeline(browser, 0.4))
    assert chips(browser) == ["1 s to 1 s (1.00 s)"] and shown_count(browser) == 5
    browser.press("]")
    assert shown_count(browser) == run_offered(browser, tmp_path)["events"][0]["samples"] == 2000


def percent_in(text):
    return float(re.search(r"([\d.]+)%", text)[1])


def test_the_recording_tab_says_what_is_lost_and_how_much(browser, chain, tmp_path):
    user_only = (pd.SAMPLE_ID_ALL, 5)
    data = pd.PerfData(pd.Event("cpu-clock:u", period=MS, max_stack=3, flag_bits=user_only))
    at = {**data.map_program(chain, 7), "gone": 0x6000_0000}
    data.map(7, "/gone/libx.so", at["gone"], 0x1000)
    data.lost(25)
    data.throttle(data.now)
    data.unthrottle(data.now + 100 * MS)
    for i, stack in enumerate(["main outer leaf"] * 30 + ["main gone"] * 170):
        pages.add_samples(data, at, stack, 1, period=MS, time=2 * SECOND + i * MS)
    (tmp_path / "cut").write_bytes(data.file_bytes()[: -100 * len(data.records[-1])])
    browser.open(page_of(tmp_path / "cut"), "#tab=recording")
    doctor = run_json("doctor", tmp_path / "cut")
    causes = {cause["title"]: cause for cause in doctor["causes"]}
    cards = browser.each(".finding", "[...it.children].slice(0, 2).map((part) => part.textContent)")
    shares = {heading.partition("%")[2]: percent_in(heading) for heading, _ in cards}
    assert shares == pytest.approx({key: causes[key]["percent"] for key in causes}, abs=0.01)
    effects = dict(zip(causes, [effect for _, effect in cards]))
    for title in ["records lost", "sampling throttled", "file cut or damaged"]:
        assert effects.pop(title) == "Loses samples"
    unnamed = doctor["samples"] - 30
    assert sorted(effects.values()) == [
        "Cuts stacks: 30 samples",
        f"Loses names: {unnamed} samples",
    ]
    shown = facts(browser)
    for key in ["lost", "throttled", "damaged"]:
        assert percent_in(shown[key]) == pytest.approx(doctor[f"{key}_percent"], abs=0.01)
        assert percent_in(shown[key]) > 10
    assert shown["duration"].startswith(f"{doctor['samples'] - 1} ms")
    assert "cpu-clock:u sampled user only" in browser.text("#recording")
    assert not browser.is_shown("#filtered")


def test_nothing_is_stale_blank_or_unmarked(browser, crowd):
    browser.open(crowd, "#search=f99")
    assert frame_at(browser, 0.9, 3)[0] == "f2"
    browser.evaluate("flame.scrollTop = 200")
    browser.next_frame()
    assert not browser.is_shown("#tooltip, .highlight")
    browser.press("2")
    browser.next_frame()
    marks = "[it.querySelector('.scoped').textContent, it.querySelector('.wrapped')?.textContent]"
    wrapped = dict(browser.each("#tree .row", marks))
    assert (wrapped["f79"], wrapped["f80"], wrapped["f99"]) == ("+60", "+80", "+80")
    browser.press("3")
    search(browser, "nowhere")
    assert browser.text("#empty") == "No function matches the search."
    assert "None among the chosen samples" in browser.text("#details")
    type_range(browser, "0.002", "0.004")
    browser.click("#tab-flame")
    assert browser.is_shown("#empty") and "No sample fits" in browser.text("#empty")


def test_a_tall_picture_opens_with_its_title_in_sight(browser, tmp_path):
    for name, count in ("a", 1), ("b", 2):
        (tmp_path / name).write_text("app;" + "deep;" * 99 + f"end {count}\n")
    for command in ["export", tmp_path / "a"], ["diff", tmp_path / "a", tmp_path / "b"]:
        run(*command, "-o", tmp_path / "graph.svg")
        browser.open(tmp_path / "graph.svg").next_frame()
        for selector, text in ("#title", "a"), ("#subtitle", ""), ("#boxes g", "all"):
            assert 0 <= browser.box(selector, text)["top"] < 780
        assert browser.evaluate("scrollY") > 800


def test_waits_are_offered_unasked(browser, chain, tmp_path):
    data = pd.PerfData(pd.Event("context-switches", config=3, flag_bits=(pd.SAMPLE_ID_ALL, 26)))
    at = data.map_program(chain, 7)
    for place, start, end in [("main", 0, 1), ("leaf", 1, 61), ("outer", 61, 101)]:
        data.sample(7, at[place], time=(2000 + start) * MS)
        data.switch(7, out=True, time=(2000 + start) * MS)
        data.switch(7, out=False, time=(2000 + end) * MS)
    page = page_of(data.write(tmp_path / "perf.data"), "--no-inline")
    browser.open(page, f"#tab=functions&range={31 * MS},{71 * MS}")
    offered = browser.texts("#events option")
    browser.press(*"e" * offered.index("off-cpu"))
    assert section(browser, "Hottest functions") == {"leaf": ["75.00%"], "outer": ["25.00%"]}
    check_command(browser, page)


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    """A real recording of a program that has 3 MB at its peak, and frees it all."""
    if RUNNER:
        pytest.skip("an emulator does not pass the library on")
    folder = tmp_path_factory.mktemp("heap")
    program = programs.build(folder, "heap_peak.c", "-O1", "-g", "-fno-builtin", "-fno-inline")
    run("record", "--heap=4096", "-o", folder / "heap.data", "--", program)
    return page_of(folder / "heap.data")


def test_the_peak_of_the_heap_can_be_chosen(browser, heap):
    browser.open(heap, "#tab=functions").click(".track .label", "Live heap")
    assert browser.evaluate("events.selectedOptions[0].text") == "leaked"
    peak = int(browser.text(".scale").split()[-1].replace(",", ""))
    assert run_offered(browser, heap.parent)["events"][0]["weight"] == pytest.approx(peak, rel=0.02)
    assert peak == pytest.approx(3e6, rel=0.25) and "at_the_peak" in functions(browser)
    check_command(browser, heap)
    browser.press("e")
    check_command(browser, heap)


def test_blocks_end_as_they_do_for_the_command(one_browser, chain, tmp_path):
    made, chance = syscap.Capture(), random.Random(2)
    for pid in 7, 8:
        made.process(pid, "app")
        at = made.map_program(chain, pid)
    for i in range(200):
        pid, time = chance.choice([7, 8]) if i < 120 else 7, 2 * SECOND + i * MS
        size, stack = chance.choice([0, 8, 100]) if i else 1, chance.choice(["leaf", "outer"])
        made.allocation(
            pid, 16 * chance.randrange(1, 20), size, [at[stack] + 1] * bool(size), time=time
        )
        if i == 120:
            made.exit(8, time=time)
    made.mark("app", "end", pid=7, time=3 * SECOND)
    page = page_of(made.write(tmp_path / "capture"), "--no-inline")
    one_browser.open(page, "#tab=functions").press("e")
    for end in 70, 150, 500:
        one_browser.evaluate(f"location.hash += '&range={60 * MS},{end * MS}'")
        one_browser.wait_for(f"summary.textContent.endsWith('live at {end / 1000} s')")
        check_command(one_browser, page)
        one_browser.back()
    one_browser.open(page_of(tmp_path / "capture", "--event", "leaked"), f"#range=0,{70 * MS}")
    assert "live at the end" in one_browser.text("#caption") and "--time" not in offered_command(
        one_browser
    )


@pytest.fixture(scope="module")
def python_recording(tmp_path_factory):
    recorder.options_for("bpf")
    programs.need("/usr/bin/python3")
    path = tmp_path_factory.mktemp("python") / "perf.data"
    code = "import time\ndef spin():\n while time.process_time() < 0.3: sum(range(9999))\nspin()"
    run("record", "-e", "cpu-clock:u", "-o", path, "--", "/usr/bin/python3", "-c", code)
    return path


def test_frames_are_coloured_by_language(browser, python_recording, tmp_path):
    """The same frames are also passed off as those of another runtime."""
    colors = []
    for language in ["Python", "JavaScript"]:
        recording = packed.with_word(python_recording.read_bytes(), "python", language.lower())
        (tmp_path / "perf.data").write_bytes(recording)
        browser.open(page_of(tmp_path / "perf.data"), "#tab=functions&search=/^spin$/")
        browser.press("ArrowDown", "Enter", "Escape")
        assert frame_at(browser, 0.5, 1)[0] == "spin"
        assert browser.texts("#tooltip .tag") == [language]
        styles = "[it.textContent, getComputedStyle(it.firstChild).backgroundColor]"
        legend = {
            key: [int(level) for level in re.findall(r"\d+", style)]
            for key, style in browser.each("#legend > span", styles)
        }
        colors.append(color_at(browser, 0.5, 1))
        distances = {
            key: sum(abs(a - b) for a, b in zip(legend[key], colors[-1])) for key in legend
        }
        assert min(distances, key=distances.get) == language
    assert colors[0] != colors[1]
