"""The HTML page of a comparison: it has the verdicts of `diff`, and claims no more."""

from support import pages
from support.command import run
from support.viewer import color_at, facts, frame_at, rows_of, tree_names


def runs_of(folder, side, costs):
    """Five runs, in which `jumpy` varies too much for its rise to mean anything."""
    for i, jump in enumerate([100, 2500, 900, 4000, 300]):
        stacks = {**costs, "main;steady": 3000 + 7 * i, "main;jumpy": jump * len(side)}
        text = "".join(f"{stack} {cost + i}\n" for stack, cost in stacks.items())
        (folder / f"{side}-{i}").write_text(f"main 1\n{text}")
    return sorted(folder.glob(f"{side}-*"))


def test_a_comparison_has_the_commands_verdicts(browser, tmp_path):
    hostile = "</script><b>up"
    before = runs_of(
        tmp_path, "old", {f"main;{hostile}": 8000, "main;down": 2000, "main;gone": 999}
    )
    after = runs_of(tmp_path, "next", {f"main;{hostile}": 12000, "main;down": 900})
    command = ["diff", "--fail-above", 10, *before, "--vs", *after[:4]]
    run(*command, "-o", tmp_path / "changes.html", status=3)
    table = run(*command, status=3).stdout.splitlines()
    browser.open(tmp_path / "changes.html", "#invert=true&hide=1&whole=true")
    assert browser.text("#caption") == "1 regression of more than 10%"
    assert browser.text("#summary").endswith(table[2].removeprefix("Change").strip())
    assert frame_at(browser, 0.1, 2, "#tooltip .change") == (hostile, "+50.0%*")
    red, _, blue, _ = color_at(browser, 0.1, 2)
    assert red > blue + 50 and frame_at(browser, 0.6, 2, "#tooltip .change")[0] == "jumpy"
    red, _, blue, _ = color_at(browser, 0.6, 2)
    assert abs(red - blue) < 10 and "may be noise" in browser.text("#tooltip")
    assert frame_at(browser, 0.995, 2, "#tooltip .change") == ("gone", "gone*")
    browser.press("e", "e", "2")
    assert tree_names(browser) == ["main", hostile, "jumpy", "steady", "down"]
    browser.press("3", "ArrowDown")
    shown = [" ".join(row).split() for row in rows_of(browser, "#functions .row")]
    assert shown == [line.split() for line in table[5 : table.index("", 5)]] and len(shown) == 6
    assert "a regression" in browser.text("#details .subject")
    browser.press("4")
    assert facts(browser)["after"] == table[1].removeprefix("After").strip()
    assert "beyond the spread between runs" in browser.text("#recording")


def test_a_comparison_of_two_recordings_claims_less(one_browser, tmp_path):
    pages.recording_of(tmp_path / "a", {"main;same": 3000, "main;up": 1000})
    pages.recording_of(tmp_path / "b", {"main;same": 3000, "main;up": 5000})
    page = run("diff", "-f", "html", "--shares", "--hide", "main", "a", "b", cwd=tmp_path).stdout
    (tmp_path / "changes.html").write_text(page)
    assert (
        frame_at(one_browser.open(tmp_path / "changes.html"), 0.9, 1, "#tooltip .change")[0] == "up"
    )
    assert "25.00% to 62.50%: +150.0%*beyond sampling noise" in one_browser.text("#tooltip")
    assert one_browser.is_shown("#filtered") and not one_browser.is_shown(
        "#caption, #timeline, #invert"
    )
