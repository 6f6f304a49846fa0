import json
import runpy
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from earmark import UsageError
from earmark.cli.main import main
from earmark.models.chat.choose import ChosenModel
from earmark.scenarios import NAMES, runner
from earmark.scenarios.loopback import serve
from earmark.scenarios.stand_in import stand_in
from earmark.scenarios.tools import TOOLS, company_figures, search_policy, total_sales
from earmark.testing import StandInModel
from talk import Talk, said

ROOT = Path(__file__).parents[2]
SHOWN = {
    "present-state": ["Learner: scripted", "Bulbs, Doormat.", "290.50 GBP", "Lives at 9 Quay Street."],
    "weekly-report": ["12400.00 USD, 31", "- 12400.00 EUR", "- 12400.00 GBP", "report_format: 3", "report_format: 2"],
    "long-chat": ["I don't know your name.", "Your name is Priya.", "in all"],
    "refund-task": ["Qualify for what?", "No. A refund needs progress under 20%", "window of 5", "Step [done]"],
    "follow-up": ["$13.8B, +6.4%", "| NVIDIA | $52.0B | +30.0% |", "Your Deere price target is $480."],
    "resume": ["Saved as 'xproject'", "You last said", '"content": "Where did we leave off?"'],
}


@pytest.mark.parametrize("name", NAMES)
def test_each_scenarios_script_shows_its_outcomes(name, capsys, monkeypatch, home):
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("EARMARK_MODEL", "not-for-the-demo")
    monkeypatch.setattr(sys, "argv", [script := str(ROOT / "scripts" / f"{name.replace('-', '_')}.py")])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(script, run_name="__main__")
    output = capsys.readouterr().out
    assert "stand-in (not a real model" in output
    assert "[ok]" in output and "[WRONG]" not in output and "not judged" not in output
    assert [text for text in SHOWN[name] if text not in output] == []
    assert max(map(len, output.splitlines())) <= 100
    assert list(home.rglob("*.db")) == []


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("present-state", "the total"),
        ("weekly-report", "all tiers: three bullets"),
        ("long-chat", "new thread: the name is found again"),
        ("refund-task", "task state: the answer is no"),
        ("follow-up", "new thread: the follow-up works"),
        ("resume", "the answer says where they left off"),
    ],
)
def test_a_model_that_gets_only_the_question_fails(name, outcome, capsys):
    rules = stand_in()
    deprived = StandInModel(
        respond=lambda messages: (
            "No idea." if messages[-1].type == "tool" else rules.respond([HumanMessage(said(messages))])
        )
    )
    assert runner.play([name], ChosenModel(deprived, "deprived stand-in"), scripted=True) == 1
    assert f"[WRONG] {outcome}" in capsys.readouterr().out


def test_what_a_small_model_cannot_show_is_not_judged(capsys):
    model = ChosenModel(StandInModel(respond=lambda messages: "\x1b[2J[bold]Hm."), "small stand-in", small=True)
    assert runner.play(["weekly-report"], model, scripted=False) == 0
    output = capsys.readouterr().out
    assert "[not judged] all tiers: three bullets" in output
    assert "[ok] all tiers: both saved preferences reach a new thread" in output
    assert "[bold]Hm." in output and "\x1b" not in output


def test_a_script_runs_its_scenario_on_the_model_that_it_is_given(monkeypatch, tmp_path):
    model = stand_in()
    with serve(model) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        monkeypatch.setenv("OPENAI_API_KEY", endpoint.key)
        command = [sys.executable, ROOT / "scripts/weekly_report.py", "--model", "served-stand-in"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Model: served-stand-in" in done.stdout
    assert any("like last time" in said(request) for request in model.requests)


def test_an_unknown_scenario_gets_one_line(capsys):
    assert main(["demo", "nope"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "'nope'" in line and "weekly-report" in line


def test_the_stand_in_knows_only_what_its_prompt_holds():
    model, question = stand_in(), HumanMessage("What is my name?")
    assert model.invoke([SystemMessage("My name is Zed."), question]).text == "Your name is Zed."
    assert model.invoke([question]).text == "I don't know your name."
    assert model.invoke([SystemMessage("My name is Al. My name is Bo."), question]).text == "Your name is Al or Bo."


def test_the_loopback_port_needs_its_key():
    with serve(stand_in()) as endpoint, pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{endpoint.url}/chat/completions", json.dumps({"messages": []}).encode())
    assert endpoint.requests == []


def test_the_tools_compute_from_the_sample_files():
    assert "31 orders worth 12400.00" in total_sales.invoke({})
    assert "34 orders worth 13950.00" in total_sales.invoke({"week": 2})
    with pytest.raises(UsageError, match="choose 1 or 2"):
        total_sales.invoke({"week": 9})
    assert "within 7 days" in search_policy.invoke("Can I get a refund for my course?")
    assert "3 months" in search_policy.invoke("pause")
    assert "No sample policy" in search_policy.invoke("zebra")
    figures = company_figures.invoke({"companies": ["deere", "Acme"]})
    assert "$13.8B, +6.4%" in figures and "No figures for Acme" in figures
    for path in (ROOT / "src/earmark/scenarios/data").iterdir():
        assert path.read_text().startswith("# Sample data")


@pytest.mark.parametrize("scope", ["user", "thread"])
def test_the_report_works_where_report_format_is_not_declared(memory, scope):
    talk = Talk(memory, stand_in().respond, tools=TOOLS)
    for _ in range(2):
        reply = talk.say("The weekly report, please.", scope=scope)["messages"][-1].text
        assert reply.endswith("12400.00 USD, 31 orders, status stable.")
    assert len(talk.user.facts()) == (scope == "user")
    talk.say("pref:report_format=short-bullets", scope=scope)
    assert "\n- 31 orders\n" in talk.say("The report again.", scope=scope)["messages"][-1].text
