"""The estimate of time left."""

from types import SimpleNamespace

from paribus import progress


def test_time_left_leaves_out_the_time_to_load(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def replies():
        clock[0] += 600
        for number in range(31):
            clock[0] += 1
            yield number

    assert list(progress.tracked(replies(), 31, "model")) == list(range(31))
    assert capsys.readouterr().err == "model: 21/31, about 0:00:10 left\n"
