"""Tries an installed copy that has no extras. Run from the project's root: python -m tests.check_install COMMAND"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import QUESTION, Server

SHOP = Path("examples/shop.txt").absolute()


def main(command):
    with Server() as server, tempfile.TemporaryDirectory() as folder:

        def run(*arguments, code=0):
            done = subprocess.run([command, *arguments], cwd=folder, capture_output=True, text=True)
            assert done.returncode == code, done.stderr
            return done

        model = ("--model", server.model())
        assert json.loads(run("ask", QUESTION, *model, "--method", "weighted", "--json").stdout)["answer"] == "Dublin"
        run("run", "example", *model, "--limit", "3", "--out", "run")
        assert json.loads(run("report", "run", "--json").stdout)["abstention"][0]["n"] == 3
        assert "pip install '.[local]'" in run("ask", QUESTION, "--model", "local", code=2).stderr
        against = ("ask", "How long does a refund take?", "--context", str(SHOP), "--verifier", "rules")
        assert "Contradicted" in run(*against, "--draft", "Refunds are paid within 30 days.").stdout
        assert "'local' extra" in run(*against, "--json", code=1).stdout
    print("The installed copy works.")


if __name__ == "__main__":
    main(sys.argv[1])
