"""The HTML page, used by mouse and keys in Chromium and Firefox."""

import base64
import gzip
import re
import time

import pytest

from support import pages, perf_data as pd, programs, pt_fixtures, syscap
from support.browser import PATIENCE
from support.command import corpus, run, run_json
from support.viewer import (
    MS,
    ROW,
    color_at,
    frame_at,
    functions,
    in_flame,
    known_page,
    on_timeline,
    page_of,
    page_of_folded,
    rows_of,
    search,
    section,
    tree_names,
)


@pytest.fixture(scope="module")
def known(chain, tmp_path_factory):
    return known_page(chain, tmp_path_factory.mktemp("known"))


def test_flame_graph_zooms_and_inverts(browser, known):
    browser.open(known)
    assert browser.text("#summary") == "100 samples, 100 ms"
    assert frame_at(browser, 0.5, 1) == ("app", "80.00%")
    assert frame_at(browser, 0.6, 5) == ("outer", "20.00%")
    assert frame_at(browser, 0.75, 3) == ("leaf", "10.00%")
    assert frame_at(browser, 0.75, 4) is None
    browser.click_at(in_flame(browser, 0.9, 2))
    assert browser.texts(".chip .name") == ["Zoom: middle"]
    assert frame_at(browser, 0.05, 3) == ("leaf", "20.00%")
    browser.back()
    assert frame_at(browser, 0.05, 3) == ("outer", "70.00%")
    browser.click("#invert")
    assert frame_at(browser, 0.1, 1) == ("leaf", "80.00%")
    assert frame_at(browser, 0.1, 2) == ("middle", "70.00%")
    assert frame_at(browser, 0.75, 2) == ("main", "10.00%")
    assert frame_at(browser, 0.9, 5) == ("app", "20.00%")


def test_what_the_system_prefers(chromium, known):
    """Only Chromium can be told that while it runs."""
    try:
        chromium.prefer(reduced_motion="no-preference", color_scheme="light")
        light = color_at(chromium.open(known), 0.5, 2)
        chromium.prefer(reduced_motion="no-preference", color_scheme="dark")
        chromium.wait_for("document.documentElement.dataset.theme == 'dark'")
        assert sum(color_at(chromium, 0.5, 2)[:3]) < 384 < sum(light[:3])
        chromium.click_at(in_flame(chromium, 0.9, 2))
        pixel = f"getImageData(2, {5 * ROW + 3}, 1, 1).data[3]"
        chromium.wait_for(f"!document.querySelector('#flame canvas').getContext('2d').{pixel}")
        assert frame_at(chromium, 0.9, 3) == ("leaf", "20.00%")
    finally:
        chromium.prefer(reduced_motion="reduce", color_scheme="light")


def test_search_counts_each_sample_once_and_marks_frames(browser, known):
    browser.open(known)
    for query, share in {"outer": 70, "/out|leaf/": 100, "/^m.*e$/": 90, "leaf": 80}.items():
        assert search(browser, query) == f"{share}.00% match"
    assert [search(browser, query) for query in ["LEAF", "(", "all"]] == ["No match"] * 3
    search(browser, "leaf")
    browser.press("Enter")
    assert color_at(browser, 0.3, 5) == color_at(browser, 0.95, 3) != color_at(browser, 0.3, 4)
    browser.press("3")
    assert list(functions(browser)) == ["leaf"]


def test_function_table_sorts(one_browser, known):
    one_browser.open(known).click("#tab-functions")
    assert list(functions(one_browser).items()) == [
        ("leaf", ("80.00%", "80.00%")),
        ("outer", ("20.00%", "70.00%")),
        ("middle", ("", "90.00%")),
        ("main", ("", "80.00%")),
    ]
    one_browser.click("#functions .titles button", "Total %")
    assert list(functions(one_browser))[::3] == ["middle", "outer"]
    one_browser.click("#functions .titles button", "Function")
    one_browser.click("#functions .titles button", "Function")
    assert list(functions(one_browser)) == ["outer", "middle", "main", "leaf"]


def test_callers_and_callees_of_a_recursive_function(one_browser, known):
    one_browser.open(known, "#tab=functions").click("#functions .row", "outer")
    assert section(one_browser, "Callers") == {"main": ["50.00%"], "middle": ["20.00%"]}
    assert section(one_browser, "Callees") == {"middle": ["70.00%"]}
    one_browser.click(".action", "callers")
    assert frame_at(one_browser, 0.5, 1) == ("outer", "70.00%")
    assert frame_at(one_browser, 0.5, 2) == ("main", "50.00%")
    assert frame_at(one_browser, 0.9, 2) == ("middle", "20.00%")
    one_browser.click("[data-title=Callees] .entry")
    one_browser.click(".action", "callees")
    assert frame_at(one_browser, 0.5, 1) == ("middle", "90.00%")
    assert frame_at(one_browser, 0.5, 2) == ("leaf", "70.00%")


def test_a_range_filters_everything(browser, known):
    browser.open(known, "#tab=functions")
    browser.drag(on_timeline(browser, 69.5 / 99), on_timeline(browser, 39.5 / 99))
    assert browser.text("#summary") == "30 of 100 samples, 30.0 ms"
    assert functions(browser)["outer"] == ("66.67%", "100.00%")
    assert section(browser, "Hottest functions") == {"outer": ["66.67%"], "leaf": ["33.33%"]}
    browser.drag(on_timeline(browser, 39.5 / 99), on_timeline(browser, 49.5 / 99))
    browser.press("1")
    assert frame_at(browser, 0.1, 5) == ("outer", "100.00%")
    browser.click("#time-zoom")
    browser.drag(on_timeline(browser, 0.5), on_timeline(browser, 1.005))
    assert browser.text("#summary").startswith("10 of 100")
    browser.click_at(on_timeline(browser, 0.2))
    assert browser.text("#summary").startswith("100 samples")


def test_threads_are_drawn_and_chosen(browser, known):
    browser.open(known)
    pixels = "it.getContext('2d').getImageData(part * it.width, it.height - 2, 1, 1).data[3] > 0"
    drawn = browser.each(".track canvas", f"[0.4, 0.9].map((part) => {pixels})")
    assert drawn == [[True, True], [True, False], [False, True]]
    browser.click(".track .label", "worker")
    assert frame_at(browser, 0.1, 1) == ("worker", "100.00%")
    browser.click(".child .label", "app", holds_control=True)
    assert browser.texts(".chip .name") == ["app 7, 2 threads"]


def test_events_are_never_added(browser, known):
    browser.open(known)
    assert browser.texts("#events option") == ["cpu-clock", "page-faults"]
    browser.evaluate("document.querySelector('#events').focus()")
    browser.press("p")
    assert browser.text("#summary") == "5 samples, 15 events"
    browser.press("e")
    assert browser.text("#summary") == "100 samples, 100 ms"


def test_keys_alone_will_do(browser, known):
    browser.open(known).press("ArrowDown", "ArrowRight", "ArrowDown", "Enter")
    assert browser.text("#details .whole-name") == "middle"
    browser.press("Backspace")
    assert browser.texts(".chip .name") == ["Zoom: worker"]
    browser.press("Escape", "+")
    assert browser.text("#summary").startswith("50 of 100")
    browser.press("]", "3", "ArrowDown", "ArrowDown", "Enter")
    assert browser.texts(".chip .name")[1] == "Callees of outer"
    browser.press("Escape", "Escape", "Escape", "?")
    assert not browser.texts(".chip") and browser.is_shown("#help")


def test_call_tree_folds(browser, known):
    def names():
        return tree_names(browser)

    browser.open(known, "#tab=tree")
    assert names() == ["app", "main", "outer", "middle", "leaf", "outer", "leaf", "worker"]
    browser.click("#tree .row", "app")
    browser.press("ArrowLeft", "ArrowDown", "ArrowRight")
    assert names() == ["app", "worker", "middle", "leaf"]
    search(browser, "outer")
    assert names() == ["app", "main", "outer", "leaf", "worker"]


def test_the_address_restores_the_view(browser, known):
    def seen():
        return browser.texts("#summary, #matched, .chip, #details"), frame_at(browser, 0.5, 2)

    search(browser.open(known), "/a&b=#|mid/")
    browser.press("Enter", "+", "i", "t", "ArrowDown", "Enter")
    before, fragment = seen(), browser.evaluate("location.hash")
    assert browser.open(known, fragment) and seen() == before
    assert browser.evaluate("document.documentElement.dataset.theme") == "dark"


def test_a_wrong_address_does_no_harm(one_browser, known):
    junk = "#tab=x&event=9&threads=99,-1&range=5&window=3,1&start=1e9"
    junk += "&hide=999&open=5,-1,-1,-1,3&row=8&zoom=a&func=-7&sort=%"
    assert one_browser.open(known, junk).text("#summary") == "100 samples, 100 ms"
    assert frame_at(one_browser, 0.5, 1) == ("app", "80.00%")


def test_a_real_recording_agrees_with_report(one_browser, chain_recording, tmp_path):
    run("export", "-o", tmp_path / "page.html", chain_recording)
    one_browser.open(tmp_path / "page.html", "#tab=functions&search=/^(main|leaf|step)$/")
    rows = {row["name"]: row for row in run_json("report", chain_recording)["rows"]}
    assert sorted(functions(one_browser)) == ["leaf", "main", "step"]
    for name, shown in functions(one_browser).items():
        for ours, key in zip(shown, ["self_percent", "total_percent"]):
            assert float(ours[:-1] or 0) == pytest.approx(rows[name][key], abs=0.0051)
    one_browser.click("#functions .row", "step")
    lines = run_json("report", "--sort", "symbol,srcline", chain_recording)["rows"]
    expected = {
        row["srcline"].split("/")[-1]: row["self_percent"]
        for row in lines
        if row["symbol"] == "step"
    }
    shown = {
        line: float(own[:-1] or 0)
        for line, (own, _) in section(one_browser, "Source lines").items()
    }
    assert shown == pytest.approx(expected, abs=0.0051) and "chain.c:13" in shown


def test_kinds_of_frame_differ_and_gaps_are_explained(browser, chain, tmp_path):
    kernel, jit, gone = 0xFFFFFFFF81000000, 0x7000_0000, 0x6000_0000
    data = pd.PerfData(pd.Event(max_stack=7))
    data.exec(7, "app")
    data.map_kernel("[kernel.kallsyms]_text", kernel, 0x1000, offset=kernel)
    data.map(7, "//anon", jit, 0x1000)
    data.map(7, "/gone/libx.so", gone, 0x1000)
    at = data.map_program(chain, 7)
    leaf = programs.symbols(chain)["leaf"]
    in_step = at["leaf"] + leaf.size // 2
    user = [pd.USER, jit, gone + 1, in_step, *[at["outer"] + 1] * 3]
    data.sample(7, chain=[pd.KERNEL, kernel + 8, *user], mode=pd.IN_KERNEL)
    recording = data.write(tmp_path / "perf.data")
    browser.open(page_of(recording))
    depths = {"truncated": 2, "user": 6, "inlined": 7, "no name": 8, "JIT": 9, "kernel": 10}
    assert frame_at(browser, 0.5, 2)[0] == "[truncated]"
    for tag in ["inlined", "no name", "JIT", "kernel"]:
        assert frame_at(browser, 0.5, depths[tag]) and browser.texts("#tooltip .tag") == [tag]
    colors = [color_at(browser, 0.5, depth) for depth in depths.values()]
    distances = [
        sum(abs(x - y) for x, y in zip(a, b)) for a in colors for b in colors if a is not b
    ]
    assert min(distances) > 30
    browser.click("#tab-recording")
    findings = run_json("doctor", recording)["causes"]
    assert browser.texts(".finding h3") == [f"100.00%{finding['title']}" for finding in findings]
    assert "/gone/libx.so (1 sample)" in browser.texts(".finding li")


def test_long_names_are_shortened_and_whole_on_demand(one_browser, tmp_path):
    names = {
        "std::vector<std::pair<int, int> >::push_back": "std::vector<…>::push_back",
        "std::operator<< <std::char_traits<char> >": "std::operator<< <…>",
        "ptr<node>::operator->": "ptr<…>::operator->",
        "<alloc::vec::Vec<u8> as core::ops::Drop>::drop": "alloc::vec::Vec<…>::drop",
        "apply::<fn(u8) -> u8>::call": "apply::<…>::call",
        "Thing.<init>": "Thing.<init>",
        "<module>": "<module>",
        "a<b": "a<b",
    }
    one_browser.open(
        page_of_folded(tmp_path, "".join(f"{name};{name} 1\n" for name in names)), "#tab=functions"
    )
    assert sorted(functions(one_browser)) == sorted(names.values())
    one_browser.click("#whole")
    assert sorted(functions(one_browser)) == sorted(names)


def test_marks_and_counters(browser, chain, tmp_path):
    capture, start = syscap.Capture(), 2 * 10**9
    capture.process(7, "app")
    at = capture.map_program(chain, 7)
    capture.define_counter(1, "Memory", "Used", 5, time=start)
    for i in range(100):
        capture.sample(7, [pd.USER, at["main"]], time=start + i * MS)
    capture.mark("gtk", "<b>layout", "</script>", 9 * MS, pid=7, time=start + 20 * MS)
    capture.mark("gtk", "paint", "", 29 * MS, pid=7, time=start + 60 * MS)
    capture.set_counters({1: 1234}, time=start + 50 * MS)
    browser.open(page_of(capture.write(tmp_path / "capture")), "#tab=marks")
    assert rows_of(browser, "#marks .row") == [
        ["0.020000 s", "9.00 ms", "gtk", "<b>layout", "</script>"],
        ["0.060000 s", "29.0 ms", "gtk", "paint", ""],
    ]
    browser.hover(on_timeline(browser, 0.8, "Used"))
    browser.next_frame()
    assert browser.text("#tooltip") == "Used: 1,234 at 0.050000 s"
    browser.click_at(on_timeline(browser, 0.7, "gtk"))
    assert browser.text("#summary") == "30 of 100 samples"
    assert len(rows_of(browser, "#marks .row")) == 1


def test_a_real_sysprof_capture(one_browser, tmp_path):
    run("export", "-o", tmp_path / "page.html", corpus("syscap/spin-samples-3.46.syscap"))
    one_browser.open(tmp_path / "page.html")
    assert one_browser.text("#summary").startswith("378 samples")
    assert "CPU Percent" in one_browser.texts(".track .name")


def test_samples_without_times_ignore_a_range(one_browser, tmp_path):
    one_browser.open(page_of_folded(tmp_path, "app;a;b 30\napp;a 10\n"), "#range=5,6")
    assert not one_browser.is_shown("#timeline, .chip")
    assert frame_at(one_browser, 0.1, 3) == ("b", "75.00%")


def test_a_hardware_trace(one_browser, tmp_path):
    options = pt_fixtures.bare_run(tmp_path, pt_fixtures.whole_run(tmp_path))
    run("export", "-o", tmp_path / "page.html", *options)
    one_browser.open(tmp_path / "page.html", "#tab=functions")
    report = run_json("report", *options)
    assert one_browser.text("#summary") == f"{report['events'][0]['samples']:,} instructions"
    hottest = rows_of(one_browser, "#functions .row")[0]
    assert hottest[4:6] == [f"{report['rows'][0]['self']:,}", report["rows"][0]["name"]]
    assert "Count" in one_browser.texts("#functions .titles button")
    one_browser.click("#tab-recording")
    assert "instructions" in one_browser.text("#recording > p:first-of-type")


def test_a_short_span_far_from_the_first_sample(one_browser, tmp_path):
    data = pd.PerfData()
    for pid, moment in [(7, 1), (8, 2**62), (8, 2**62 + 1024)]:
        data.sample(pid, 64, time=moment)
    one_browser.open(page_of(data.write(tmp_path / "perf.data"), "--pid", 8))
    assert one_browser.text("#summary") == "2 samples" and 0 < len(one_browser.texts(".tick")) < 20


def test_a_name_with_thousands_of_scopes(one_browser, tmp_path):
    one_browser.open(page_of_folded(tmp_path, "app;" + "a::" * 20000 + "end 1\n"))
    assert frame_at(one_browser, 0.5, 2)[0].endswith("a::end")


def test_a_deep_stack_scrolls(browser, tmp_path):
    browser.open(page_of_folded(tmp_path, "app;" + "again;" * 300 + "end 1\n"))
    at_the_end = "(flame.scrollTop = 1e9, flame.scrollHeight > 302 * 20)"
    browser.wait_for(at_the_end)
    browser.press("i")
    browser.evaluate("flame.scrollTop = 0")
    browser.next_frame()
    assert frame_at(browser, 0.5, 1) == ("end", "100.00%")


def test_weights_past_32_bits_in_an_older_browser(chromium, tmp_path):
    page = page_of_folded(tmp_path, f"app;a {2**50 + 1}\napp;b {2**33}\n")
    older = chromium.call(
        "Page.addScriptToEvaluateOnNewDocument", source="delete Uint8Array.fromBase64"
    )
    chromium.open(page).call("Page.removeScriptToEvaluateOnNewDocument", **older)
    assert chromium.text("#summary") == f"weight {2**50 + 2**33 + 1:,}"


def test_weights_with_fractions(one_browser, tmp_path):
    one_browser.open(page_of_folded(tmp_path, "main;a 0.25\nmain;b 1.5\n"), "#tab=functions")
    assert one_browser.text("#summary") == "weight 1.75"


def test_no_samples(browser, tmp_path):
    browser.open(page_of(pd.PerfData().write(tmp_path / "empty.data")))
    assert browser.is_shown("#empty")
    browser.press("ArrowDown", "Enter", "i", "+", "e", "2", "ArrowDown", "3", "End", "4")
    assert "There are no samples." in browser.text("#recording")


def test_a_page_does_not_name_what_was_filtered_out(known):
    def data_of(*options):
        page = run("export", "-f", "html", known.with_suffix(""), *options).stdout
        return gzip.decompress(base64.b64decode(re.search(r"\nH4sI[^<]*", page)[0]))

    assert b"worker" in data_of() and b"worker" not in data_of("--comm", "app")


def test_a_damaged_page_says_so(browser, known, tmp_path):
    damaged = tmp_path / "damaged.html"
    damaged.write_text(re.sub(r"\nH4sI.{20}", "\nH4sI", known.read_text()))
    browser.visit(damaged.as_uri())
    deadline = time.monotonic() + PATIENCE
    while not (browser.evaluate("document.body?.className") == "failed" and browser.problems):
        assert time.monotonic() < deadline
    assert "damaged" in browser.text("#notice") and browser.is_shown("#notice")
    browser.problems, browser.requests = [], []


def test_hostile_names_stay_text(browser, tmp_path):
    shown = list(pages.HOSTILE_NAMES.values())
    page = page_of(pages.hostile_recording(tmp_path), "--title", pages.HOSTILE_TITLE)
    browser.open(page, "#whole=true")
    assert [frame_at(browser, 0.5, depth)[0] for depth in range(1, 6)] == [shown[0], *shown]
    assert browser.text("#tooltip .origin").endswith("<i>\"'&\\x0a")
    assert browser.texts("#title, #events, .track .name") == [
        pages.HOSTILE_TITLE,
        shown[0],
        shown[0],
    ]
    browser.click_at(in_flame(browser, 0.5, 3))
    assert browser.text("#details .whole-name") == shown[1]
    assert list(section(browser, "Callers")) == [shown[0]]
    browser.press("2")
    assert [row[4] for row in rows_of(browser, "#tree .row")] == [shown[0], *shown]
    browser.press("3")
    assert sorted(functions(browser)) == sorted(shown)
    browser.press("4")
    assert shown[0] in browser.texts("#recording dd")
    assert not browser.texts("img, i, u") and len(browser.texts("script")) == 2


def picture_of(folder, stacks):
    run("export", "-o", folder / "graph.svg", "-", input=stacks)
    return folder / "graph.svg"


def test_a_picture_zooms_and_counts_each_sample_once(browser, tmp_path):
    stacks = "app;main;parse;parse 30\napp;main;parse 20\napp;main;render;blend 40\napp;idle 10\n"
    browser.open(picture_of(tmp_path, stacks))
    whole = browser.box("#boxes g", "all")["width"]
    browser.click("#boxes g", "parse\n50")
    assert browser.box("#boxes g", "parse\n30")["width"] == pytest.approx(0.6 * whole, abs=2)
    assert list(filter(None, browser.texts("#boxes text"))) == [
        "all",
        "app",
        "main",
        "parse",
        "parse",
    ]
    browser.click("#reset")
    assert browser.box("#boxes g", "render")["width"] == pytest.approx(0.4 * whole, abs=2)
    browser.press("/", *"/se|id/")
    assert browser.text("#matched") == "60.00% match" and len(browser.texts(".matched")) == 3
    browser.press("Escape")
    assert not browser.texts(".matched")


def test_a_picture_admits_what_it_lacks(one_browser, tmp_path):
    one_browser.open(picture_of(tmp_path, "app;wide 99999\napp;thin 1\n"))
    assert search(one_browser, "thin") == "at least 0.00% match"
    run("export", "-o", tmp_path / "graph.svg", pd.PerfData().write(tmp_path / "empty.data"))
    one_browser.open(tmp_path / "graph.svg").press("Escape")
    assert one_browser.text("#subtitle") == "There are no samples."


def test_hostile_names_stay_text_in_a_picture(browser, tmp_path):
    recordings = [pages.hostile_recording(tmp_path, count) for count in [10, 99]]
    shown = list(pages.HOSTILE_NAMES.values())
    for command in ["export", recordings[0]], ["diff", *recordings]:
        run(*command, "--title", pages.HOSTILE_TITLE, "-o", tmp_path / "graph.svg")
        browser.open(tmp_path / "graph.svg").click("#boxes g", "onerror")
        assert browser.texts("#boxes text")[-4:] == shown
        assert browser.text("#title") == pages.HOSTILE_TITLE
        assert shown[0] in browser.text("#subtitle")
        assert not browser.texts("b, img, parsererror") and len(browser.texts("script")) == 1
