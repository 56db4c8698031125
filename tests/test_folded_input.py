"""Folded stacks as input."""

import pytest

from support.command import folded, parse_folded, run, run_json

OURS = "app;main;parse 30\napp;main;std::map<int, int>::find 12\nhelper 2;main 5\n"
FOREIGN = "main 1\nmain;parse 30\nmain;parse;next 9\n"


def written(folder, text):
    path = folder / "some stacks.txt"
    path.write_bytes(text.encode())
    return path


def totals(path, *options):
    return {row["name"]: row["total"] for row in run_json("report", path, *options)["rows"]}


@pytest.mark.parametrize("text", [OURS, FOREIGN, "alone 7\n", "a;" * 3000 + "b 1\n"], ids=len)
def test_round_trip(tmp_path, text):
    assert folded(written(tmp_path, text), weight="period") == parse_folded(text)
    assert folded("-", input=text) == parse_folded(text)


def test_first_name_is_the_command(tmp_path):
    path = written(tmp_path, OURS)
    assert totals(path, "--sort", "comm") == {"app": 42, "helper 2": 5}
    assert totals(path, "--comm", "app") == {
        "main": 42,
        "parse": 30,
        "std::map<int, int>::find": 12,
    }


def test_first_name_is_a_function_where_the_file_shows_so(tmp_path):
    assert totals(written(tmp_path, FOREIGN)) == {"main": 40, "parse": 39, "next": 9}
    assert totals(written(tmp_path, "main;a 1\nmain;b 2\n")) == {"main": 3, "a": 1, "b": 2}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace(" 30", "\t30.2").replace(" 12", "  11.5"),
        lambda text: "\ufeff# a comment\n" + text.rstrip(),
        lambda text: text.replace("parse 30", "parse 10\napp;main;parse; 20\napp;unused 0"),
    ],
)
def test_ordinary_variations(tmp_path, change):
    result = run("export", "-f", "folded", written(tmp_path, change(OURS)))
    assert (result.stdout, result.stderr) == (OURS, "")


def test_bad_line_is_named_and_the_rest_kept(tmp_path):
    result = run("export", "-f", "folded", written(tmp_path, OURS + "app;main;cut o"))
    assert result.stdout == OURS
    assert f"at offset {len(OURS)}: line 4 is not a stack and a weight" in result.stderr


def test_prose_is_refused(tmp_path):
    path = written(tmp_path, "Chapter 1\n\nIt was late; the build was red.\nNobody knew why.\n")
    assert "not a recording" in run("report", path, status=1).stderr


def test_periods_give_back_the_number_of_samples(tmp_path):
    path = written(tmp_path, "app;a 7750000\napp;b 2500000\n")
    assert folded(path) == {"app;a": 31, "app;b": 10}
    assert run_json("info", path)["samples"] == 41
    assert folded(written(tmp_path, "app;a 20000\n")) == {"app;a": 20000}


def test_export_of_a_recording_reads_back(chain_recording, tmp_path):
    run("export", "-o", tmp_path / "chain.folded", chain_recording)
    read_back, original = totals(tmp_path / "chain.folded"), totals(chain_recording)
    assert read_back.keys() == original.keys()
    assert all(read_back[name] == original[name] for name in ["main", "leaf", "step"])
