import io
import sys
import time

import tokenloom as tl
from tokenloom.progress import reported_to, stage


def test_a_listener_hears_each_stage_to_its_end():
    heard = []
    with reported_to(lambda *event: heard.append(event)):
        tl.train(tl.read_corpus("sample/loda"), vocab_size=300)
    assert {("Reading", 1.0), ("Counting", 1.0), ("Merging", 0.0)} <= set(heard)


def test_a_notebook_gets_a_bar_even_during_one_long_step(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with stage("Weaving") as advance:
        advance(0.25)
        for _ in range(600):
            if "Weaving  25%" in sys.stderr.getvalue():
                break
            time.sleep(0.1)
    assert "Weaving  25%" in sys.stderr.getvalue()
