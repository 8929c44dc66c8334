"""The lint that keeps the source's layers apart finds each kind of breach."""
import subprocess
import sys

import pytest

from lab.bench import CHECKOUT


def function(name, body=""):
    return f"void {name}(void)\n{{\n    {body}\n}}\n"


def include(name):
    return f'#include "{name}.h"\n'


SOUND = {
    "include/base/text.h": "struct text {\n};\n",
    "include/push/feature.h": "",
    "include/push/judge.h": "",
    "src/push/gate.h": "",
    "src/push/gate.c": include("push/gate") + function("gate_open", "judge_run();"),
    "src/push/judge.c": include("base/text") + function("judge_run", "/* gate_open() */"),
    "src/supervisor/features.c": include("push/feature"),
    "src/cli/main.c": include("push/judge"),
    "src/gateway/http/parser.h": "",
}


def check(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return subprocess.run([sys.executable, CHECKOUT / "scripts/layout.py", folder], text=True,
                          capture_output=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("path, text, complaint", [
    ("src/base/text.c", include("push/judge"), "base is not above push"),
    ("src/monitor/rules.c", include("push/judge"), "monitor is not above push"),
    ("src/newcomer/a.c", include("base/text"), "newcomer is not above base"),
    ("src/gateway/policy/a.c", include("gateway/http/parser"), "not above gateway/http"),
    ("src/supervisor/verbs.c", include("push/judge"), "only through its table of steps"),
    ("src/cli/run.c", include("push/gate"), "that header is private"),
    ("include/push/pack.h", "", "belongs beside its source"),
    ("src/push/pack.c", "struct text {\n};\n", "the type text is defined in"),
    ("src/push/judge.c", include("base/text") + function("judge_run", "gate_open();"), "circle"),
])
def test_a_breach_is_named(tmp_path, path, text, complaint):
    result = check(tmp_path, {**SOUND, path: text})
    assert result.returncode == 1 and complaint in result.stderr
