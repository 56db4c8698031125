"""Folded stacks as input."""

import json
import re

import pytest

from support import consumers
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


def test_comm_matches_the_first_name(tmp_path):
    path = written(tmp_path, OURS)
    assert totals(path, "--sort", "comm") == {"app": 42, "helper 2": 5}
    assert totals(path, "--comm", "app") == {
        "app": 42,
        "main": 42,
        "parse": 30,
        "std::map<int, int>::find": 12,
    }


@pytest.mark.parametrize("stray", ["", "idle 1\n", "main;a 1\n" * 5, "no weight here\n" * 3])
def test_every_name_is_a_function_whatever_the_other_lines(tmp_path, stray):
    found = totals(written(tmp_path, stray + "java/lang/Thread.run;work 60\nserve;accept 15\n"))
    assert found.items() >= {"java/lang/Thread.run": 60, "work": 60, "serve": 15}.items()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace(" 30", "\t30.0").replace(" 12", "  1.2E+1"),
        lambda text: text.replace(";parse", " ; parse"),
        lambda text: "\ufeff# a comment; of 2\n# a comment\n" + text.rstrip(),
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


@pytest.mark.parametrize("text", ["Chapter one 1\nPage two 12\n", "see page 4\nand line 9\nok 1\n"])
def test_phrases_that_end_in_numbers_are_refused(tmp_path, text):
    assert "none is a stack" in run("report", written(tmp_path, text), status=1).stderr


@pytest.mark.parametrize("text", ["MemFree: 12\nCached: 7\n", "It was late; we had 12\n"])
def test_lines_without_calls_are_not_a_profile_in_silence(tmp_path, text):
    assert "none of its lines have a call" in run("report", written(tmp_path, text)).stderr


@pytest.mark.parametrize("stray", ["", "idle 1\n"])
def test_two_counts_are_refused(tmp_path, stray):
    path = written(tmp_path, stray + "main;a 10 30\nmain;b 0.5 1e3\nmain;c\t0\t4\n")
    assert "two counts" in run("report", path, status=1).stderr


def test_a_name_may_end_in_a_number_but_not_in_silence(tmp_path):
    path = written(tmp_path, OURS + "app;phase 2 7\n")
    assert totals(path)["phase 2"] == 7
    assert "line 4 ends in two numbers" in run("report", path).stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_refused_by_name(tmp_path, encoding):
    (tmp_path / "wide").write_bytes(OURS.encode(encoding))
    assert "is UTF-16 text" in run("report", tmp_path / "wide", status=1).stderr


def test_no_period_is_inferred(tmp_path):
    path = written(tmp_path, "app;a 7750000\napp;b 2500000\n")
    assert folded(path) == {"app;a": 7750000, "app;b": 2500000}
    assert run_json("info", path)["events"][0]["counts_samples"] is False
    assert "weight 10,250,000" in run("report", path).stdout


FRACTIONS = "main;a 0.1\nmain;a .2\nmain;b 1.5e-1\nmain;c 55e-2\n"


@pytest.mark.parametrize("options", [[], ["--event-name", "samples=time"]])
def test_a_later_file_keeps_its_fractions(tmp_path, options):
    (tmp_path / "whole").write_text("main;a 1\n")
    (tmp_path / "part").write_text("main;a 0.25\n")
    merged = run("export", "-f", "folded", *options, tmp_path / "whole", tmp_path / "part")
    assert merged.stdout == "main;a 1.25\n"


def test_fractions_are_exact(tmp_path):
    path = written(tmp_path, FRACTIONS)
    assert totals(path) == {"main": 1, "a": 0.3, "b": 0.15, "c": 0.55}
    assert run("export", "-f", "folded", path).stdout == "main;a 0.3\nmain;b 0.15\nmain;c 0.55\n"
    assert " 0.55  c " in run("report", path).stdout


@pytest.mark.parametrize("power", [-300, -20, 6, 18, 19, 30, 300])
def test_exponents_keep_their_shares(tmp_path, power):
    path = written(tmp_path, f"main;a 7.5e{power}\nmain;b 2.5e{power}\n")
    rows = {row["name"]: row for row in run_json("report", path)["rows"]}
    assert (rows["a"]["self_percent"], rows["b"]["self_percent"]) == (75, 25)
    assert float(rows["a"]["self"]) == float(f"7.5e{power}")


def test_files_with_different_digits_add_up_and_compare(tmp_path):
    (tmp_path / "whole").write_text("main;a 3\nmain;b 1000000\n")
    (tmp_path / "fine").write_text("main;a 0.30000000000000004\nmain;b 1.5\n")
    both = totals(tmp_path / "whole", tmp_path / "fine")
    assert (both["a"], both["b"]) == pytest.approx((3.3, 1000001.5), rel=1e-9)
    rows = run_json("diff", tmp_path / "whole", tmp_path / "fine")["rows"]
    assert {row["name"]: row["self"]["change_percent"] for row in rows}["a"] == -90


def test_packing_keeps_fractions(tmp_path):
    run("pack", written(tmp_path, FRACTIONS), "-o", tmp_path / "packed")
    assert totals(tmp_path / "packed") == {"main": 1, "a": 0.3, "b": 0.15, "c": 0.55}


def test_exports_honour_fractions(tmp_path):
    path = written(tmp_path, FRACTIONS)
    for ending in ["json", "svg", "pmcstat", "pb.gz", "callgrind"]:
        run("export", "-o", tmp_path / f"out.{ending}", path)
    (thread,) = json.loads((tmp_path / "out.json").read_text())["threads"]
    assert thread["samples"]["weight"] == [0.1, 0.2, 0.15, 0.55]
    assert "55.00%, weight 0.55" in (tmp_path / "out.svg").read_text()
    assert re.search(r"^55.00% .* c ", (tmp_path / "out.pmcstat").read_text(), re.M)
    assert re.search(r" 55.00% .* c$", consumers.pprof(tmp_path / "out.pb.gz", "-top"), re.M)
    costs = consumers.callgrind_costs(tmp_path / "out.callgrind", "no")
    assert (costs["c"][0], costs[None][0]) == (55, 100)


def test_export_of_a_recording_reads_back(chain_recording, tmp_path):
    run("export", "-o", tmp_path / "chain.folded", chain_recording)
    read_back, original = totals(tmp_path / "chain.folded"), totals(chain_recording)
    assert read_back.keys() - original.keys() == {"chain"}
    assert all(read_back[name] == original[name] for name in ["main", "leaf", "step"])


def test_annotate_invents_no_addresses_for_bare_names():
    assert run_json("annotate", "leaf", "-", input="main;leaf 3\n")["code"] == []
