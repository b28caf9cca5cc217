"""Advice becomes commands that the command line accepts, and that change what they say."""

import html
import re
import shlex
from collections import defaultdict
from copy import copy
from dataclasses import replace
from pathlib import Path

import pytest

import stretto
from stretto.cli import _parser, main
from stretto.influence.page import DISPLACES
from stretto.report.advice import Adviser, commands_in
from stretto.results.verdict import Finding, Verdict

pytestmark = pytest.mark.slow

MOTIFS = "stretto motifs 'a b.csv' --length=6 --paper --tune 5 --overwrite --model m.py --out fit"
INFLUENCE = "stretto influence --wide --levels 9 --forbid x,y --resume --out g -- -x.csv"
PROCESSES = ["x", "y", "pump 1", "pump 1, east", "-dp's"]


def parsed(command):
    return vars(_parser().parse_args(shlex.split(command)[1:]))


@pytest.mark.parametrize(
    ("command", "advice", "changes"),
    [
        (MOTIFS, "Too short: try --length 12.", [{"length": "12"}]),
        (MOTIFS, "Fit again with --tune 400 and --draws 600.", [{"tune": 400, "draws": 600}]),
        (MOTIFS, "Try --bin 1/30, or --length 1.5min.", [{"bin": "1/30"}, {"length": "1.5min"}]),
        (MOTIFS, "Leave out --paper unless you are studying it.", [{"paper": False}]),
        (MOTIFS, "Give it with --covariates or --period.", []),
        (INFLUENCE, "Here --emission values finds more.", [{"emission": "values", "levels": None}]),
        (INFLUENCE, "Try --full-tables.", [{"full_tables": True}]),
        (
            INFLUENCE,
            "Say so: --require -dp's,pump 1, east,2 or --forbid pump 1,x.",
            [
                {"require": [["-dp's", "pump 1, east", 2]]},
                {"forbid": [["x", "y"], ["pump 1", "x"]]},
            ],
        ),
    ],
)
def test_only_the_advised_options_change(command, advice, changes):
    steps = Adviser(commands_in(command), PROCESSES, DISPLACES).steps(advice)
    before = parsed(command) | {"overwrite": False, "resume": False}
    for after, change in zip(map(parsed, steps), changes, strict=True):
        assert after == before | change | {"out": after["out"]}
        assert after["out"] != before["out"]


def test_the_new_folder_is_free(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fit-length-12").mkdir()
    (step,) = Adviser(commands_in(MOTIFS)).steps("Try --length 12.")
    assert step.endswith("--out fit-length-12-2")


def test_continuing_names_the_folder_and_the_edited_model():
    advice = "`stretto continue --draws 500` adds more."
    assert Adviser(commands_in(MOTIFS)).steps(advice) == [
        "stretto continue fit --model m.py --draws 500"
    ]
    moved = commands_in(f"{MOTIFS} && stretto continue moved --draws 9")
    assert Adviser(moved).steps(advice) == ["stretto continue moved --draws 500"]
    assert Adviser(moved).steps("Try --length 9.")[0].startswith("stretto motifs 'a b.csv'")


@pytest.mark.parametrize("command", [None, "stretto continue fit --draws 9"])
def test_a_fit_from_python_gets_keywords(command):
    steps = Adviser(commands_in(command), PROCESSES).steps
    assert steps("Try --max-delay 30min and --draws 600.") == ["max_delay='30min', draws=600"]
    assert steps("Leave out --draws 0.") == ["leave out draws"]
    assert steps("As with --forbid x,y,1.") == ["forbid=[('x', 'y', 1)]"]
    assert steps("`stretto continue --draws 50` adds more.") == ["fit = fit.sample_more(50)"]


def commands_on(page):
    found = re.findall(r'<pre class="command">(.*?)</pre>', re.sub("</?span>", "", page))
    return list(map(html.unescape, found))


def test_the_demo_is_advised_as_the_command_that_it_stands_for(planted):
    fit = planted()
    fit.settings["command"] = "stretto demo --seed 3"
    fit.verdict = Verdict([Finding("warning", "Too coarse.", "Try --bin 0.1.")])
    (options,) = map(parsed, commands_on(fit._page()))
    assert (options["bin"], options["seed"], options["length"]) == ("0.1", 3, "8")
    assert stretto.read_events(options["events"], columns=options["columns"]).total == 3336


def test_a_printed_command_runs(gauges, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(gauges), "pictures", lambda *_: gauges._pictures)
    table = gauges.events.to_frame().pivot(index="time", columns="process", values="value")
    table.to_csv("my gauges.csv")
    first = (
        "stretto influence 'my gauges.csv' --wide --emission values --draws 9 --tune 9 --cores 1"
    )
    monkeypatch.setitem(gauges.settings, "command", f"{first} --chains 1 --out graph")
    monkeypatch.setattr(gauges, "verdict", Verdict([Finding("note", "Slow.", "Try --max-lag 2.")]))
    assert main(shlex.split(commands_on(gauges._page())[0])[1:]) == 0
    assert stretto.open_fit("graph-max-lag-2").settings["max_lag"] == 2


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("alarms", "stretto influence a.csv --max-delay 5min --out fit"),
        ("gauges", "stretto influence g.csv --wide --emission values --out fit"),
        ("motifs", "stretto motifs m.csv --length 8 --out fit"),
        ("influence", "stretto influence t.csv --out fit"),
    ],
)
def test_every_failed_check_has_one_accepted_command_and_none_contradict(kind, command, request):
    stored = Path(__file__).parents[1] / "common" / "saved" / f"format-3-{kind}"
    fit = stretto.open_fit(stored) if stored.exists() else copy(request.getfixturevalue(kind))
    checks = [replace(check, observed=check.observed + 1e6) for check in fit.checks()]
    pictures = fit._pictures or fit.pictures()
    fit.settings, fit._checks, fit._pictures = fit.settings | {"command": command}, checks, pictures
    page, failed = fit._page(), sum(not check.passed for check in checks)
    assert len(commands_on(page.partition('<section id="checks">')[2])) == failed > 2
    before, changes = parsed(command), defaultdict(set)
    for offered in map(parsed, commands_on(page)):
        for name in before.keys() & offered.keys() - {"out", "run"}:
            changes[name] |= {repr(offered[name])} - {repr(before[name])}
    assert max(map(len, changes.values())) == 1


def test_a_check_that_names_no_option_is_looked_into(gauges, tmp_path, capsys):
    fit = copy(gauges)
    fit._checks = [replace(check, observed=check.observed + 1e6) for check in fit.checks()]
    fit.save(tmp_path / "fit")
    step = Adviser(commands_in(f"stretto influence g.csv --out {tmp_path / 'fit'}"))
    assert not main(shlex.split(step.next_step("Give --covariates.", "noise over time"))[1:])
    printed = capsys.readouterr().out
    assert "noise over time: failed" in printed and printed.count("2026-01-") >= 10
