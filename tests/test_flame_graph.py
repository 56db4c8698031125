"""SVG flame graphs: as XML. test_viewer.py has their zoom and search."""

from xml.etree import ElementTree

import pytest

from support import pages
from support.command import folded, run

SVG = "{http://www.w3.org/2000/svg}"
STACKS = "app;main;parse;parse 30\napp;main;parse 20\napp;main;render;blend 40\napp;idle 10\n"


def boxes_of(text):
    """By stack, which is worked out from where each box lies."""
    boxes, path = {}, []
    for group in ElementTree.fromstring(text).iter(SVG + "g"):
        name, note = group.find(SVG + "title").text.split("\n")
        rect = group.find(SVG + "rect")
        box = {key: float(rect.get(key).rstrip("%")) for key in ["x", "width", "y"]}
        path = [below for below in path if below["y"] > box["y"]]
        assert (
            not path or -1e-5 < box["x"] - path[-1]["x"] < path[-1]["width"] - box["width"] + 1e-5
        )
        path.append(
            {**box, "name": name, "note": note, "fill": bytes.fromhex(rect.get("fill")[1:])}
        )
        boxes[";".join(each["name"] for each in path[1:])] = path[-1]
    return boxes


def picture_of(folder, stacks):
    run("export", "-o", folder / "graph.svg", "-", input=stacks)
    return folder / "graph.svg"


def test_boxes_lie_side_by_side_in_order_of_name(tmp_path):
    boxes = boxes_of(picture_of(tmp_path, STACKS).read_text())
    assert {stack: (box["x"], box["width"]) for stack, box in boxes.items()} == {
        "": (0, 100),
        "app": (0, 100),
        "app;idle": (0, 10),
        "app;main": (10, 90),
        "app;main;parse": (10, 50),
        "app;main;parse;parse": (10, 30),
        "app;main;render": (60, 40),
        "app;main;render;blend": (60, 40),
    }
    assert boxes["app;idle"]["note"] == "10.00%, weight 10"


def test_roots_have_their_colour_where_stacks_have_no_command(tmp_path):
    boxes = boxes_of(picture_of(tmp_path, "main 1\nmain;main 1\n").read_text())
    assert boxes["main"]["fill"] == boxes["main;main"]["fill"] != boxes[""]["fill"]


def test_a_real_recording_agrees_with_folded_stacks(chain_recording):
    boxes = boxes_of(run("export", "-f", "svg", chain_recording).stdout)
    stacks = folded(chain_recording, weight="period")
    hottest, weight = stacks.most_common(1)[0]
    assert boxes[hottest]["width"] == pytest.approx(100 * weight / sum(stacks.values()))
    assert boxes[hottest]["note"].endswith("inlined")


def test_differences_have_colour_only_where_real(tmp_path):
    pages.recording_of(tmp_path / "a", {"main;same": 3000, "main;up": 1000, "main;gone": 950})
    pages.recording_of(tmp_path / "b", {"main;same": 3050, "main;up": 1500, "main;new": 500})
    boxes = boxes_of(run("diff", "-f", "svg", tmp_path / "a", tmp_path / "b").stdout)
    tints = {stack: round((box["fill"][0] - box["fill"][2]) / 20) for stack, box in boxes.items()}
    assert (
        tints["main;new"]
        > tints["main;up"]
        > tints["main;same"]
        == tints["main"]
        == 0
        > tints["main;gone"]
    )
    assert (boxes["main;up"]["width"], boxes["main;gone"]["width"]) == (25, 9.5)
    assert boxes["main;up"]["note"] == "1,000 to 1,500: +50.0%, beyond sampling noise"


@pytest.mark.parametrize("command", ["export", "diff"])
def test_hostile_names_stay_text(tmp_path, command):
    counts = [10, 99] if command == "diff" else [10]
    recordings = [pages.hostile_recording(tmp_path, count) for count in counts]
    boxes = boxes_of(run(command, *recordings, "-f", "svg").stdout)
    assert [box["name"] for box in boxes.values()][-4:] == list(pages.HOSTILE_NAMES.values())
