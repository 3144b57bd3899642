"""What is reused, what is asked again, and what is reported."""

import sqlite3
import time
from contextlib import closing

import pytest

import paribus
from paribus.api.calls import CallOptions, Calls
from paribus.cache import cache_folder
from paribus.errors import CallsStoppedError, InputError
from paribus.models import store
from paribus.models.ask import collect
from paribus.models.protocol import Generate, Score
from tests.served.asking import chat, questions
from tests.served.mock import Fails, Raw, Says

VERDICTS = [Score(chat(f"pair {number}"), ("A", "B")) for number in range(5)]


def run(spec, requests, accept=None, **options):
    """The replies' texts, and the run."""
    with Calls(CallOptions(**options)) as calls:
        return [reply.text for reply in collect(calls.open(spec, accept=accept), requests)], calls


def answer(spec, out, **options):
    with Calls(CallOptions(**options)) as calls, calls.answering(spec, out) as model:
        return {reply.text for reply in collect(model, questions(6))}


def says(server, text, **how):
    server.reply = lambda call: Says(text, **how)
    server.calls.clear()


def sql(statement):
    with closing(sqlite3.connect(store.store_path())) as db, db:
        db.execute(statement)


def test_a_rerun_makes_no_call_and_says_how_old_its_replies_are(server):
    first, _ = run(server.spec(), questions(5))
    sql("UPDATE replies SET received = received - 3 * 86400")
    second, calls = run(server.spec(), questions(5))
    assert (second, len(server.calls)) == (first, 5)
    assert "reused 5 stored calls, the oldest 3 days old" in calls.remarks()[0]


def test_duplicates_are_paid_once(server):
    assert run(server.spec(), questions(2) * 3)[0] == ["ok"] * 6
    assert len(server.calls) == 2


def test_whatever_decides_a_reply_is_in_its_key(server):
    requests = [
        Generate("a", 8),
        Generate("a ", 8),
        Generate(chat("a"), 8),
        Generate("a", 9),
        Generate("a", 8, temperature=1.0),
        Generate("a", 8, seed=1),
        Generate("a", 8, stop=(".",)),
    ]
    for spec in (server.spec("one"), server.spec("two"), f"openai:one@{server.root}/other"):
        for request in requests:
            run(spec, [request])
    assert len(server.calls) == 3 * len(requests)


def test_equal_numbers_make_the_same_request(server):
    for temperature in (0, 0.0):
        run(server.spec(), [Generate("a", 8, temperature)])
    assert len(server.calls) == 1


@pytest.mark.parametrize("bad", [Fails(400), Says("unreadable")])
def test_only_the_failure_is_asked_again(server, bad):
    server.reply = lambda call: bad if call.number == 2 else Says()
    for _ in range(3):
        texts, _ = run(server.spec(), questions(5), lambda request, reply: reply.text == "ok")
    assert (texts, len(server.calls)) == (["ok"] * 5, 6)


def test_fresh_asks_again_each_time(server):
    for text in ("first", "second", "third"):
        says(server, text)
        assert run(server.spec(), questions(3), fresh=True)[0] == [text] * 3
    assert run(server.spec(), questions(3))[0] == ["third"] * 3
    assert len(server.calls) == 3


@pytest.mark.parametrize("fresh_again", [True, False])
def test_an_interrupted_fresh_run_resumes_and_mixes_in_nothing_old(server, fresh_again):
    run(server.spec(), questions(10))
    says(server, "new")
    with pytest.raises(CallsStoppedError):
        run(server.spec(), questions(10), fresh=True, max_calls=4)
    assert run(server.spec(), questions(10), fresh=fresh_again)[0] == ["new"] * 10
    assert len(server.calls) == 10


def test_a_failure_in_a_fresh_run_is_not_filled_with_the_old_reply(server):
    run(server.spec(), questions(3))
    server.reply = lambda call: Fails(400) if call.number == 4 else Says("new")
    run(server.spec(), questions(3), fresh=True)
    assert run(server.spec(), questions(3))[0] == ["new"] * 3


def test_a_fresh_run_that_gets_nowhere_loses_nothing(server):
    run(server.spec(), questions(3))
    server.reply = lambda call: Fails(401)
    with pytest.raises(CallsStoppedError):
        run(server.spec(), questions(3), fresh=True)
    assert run(server.spec(), questions(3))[0] == ["ok"] * 3


def test_served_answers_only_resume_their_own_output(server, tmp_path):
    says(server, "old")
    with pytest.raises(CallsStoppedError):
        answer(server.spec(), tmp_path / "a.jsonl", max_calls=4)
    assert (answer(server.spec(), tmp_path / "a.jsonl"), len(server.calls)) == ({"old"}, 6)
    for out in (tmp_path / "b.jsonl", tmp_path / "a.jsonl", None, None):
        says(server, f"new weights at {time.time()}")
        assert len(answer(server.spec(), out)) == 1
        assert len(server.calls) == 6


def test_a_run_takes_the_answers_of_the_one_that_it_waited_for(server, tmp_path):
    out = tmp_path / "a.jsonl"
    with pytest.raises(CallsStoppedError):
        answer(server.spec(), out, max_calls=4)
    with Calls(CallOptions()) as calls, calls.answering(server.spec(), out) as waiting:
        answer(server.spec(), out)
        collect(waiting, questions(6))
    assert len(server.calls) == 6


def test_a_revision_lets_answers_be_reused_anywhere(server, tmp_path):
    says(server, "old")
    answer(server.spec(), tmp_path / "a.jsonl", revision="v1")
    says(server, "new")
    assert answer(server.spec(), tmp_path / "b.jsonl", revision="v1") == {"old"}
    assert answer(server.spec(), tmp_path / "a.jsonl", revision="v2") == {"new"}


def probe_and_run(spec, **options):
    with Calls(CallOptions(**options)) as calls:
        model = calls.open(spec, accept=lambda request, reply: len(reply.censored) < 2)
        if scores := calls.can_score(model, VERDICTS):
            collect(model, VERDICTS)
    return scores


@pytest.mark.parametrize(
    ("top", "scores", "calls"),
    [({"A": 0.6, "B": 0.3}, True, 5), (None, False, 1), ({"<think>": 0.9}, False, 3)],
)
def test_probes_are_real_calls_and_are_not_repeated(server, top, scores, calls):
    says(server, "A", top=top)
    assert [probe_and_run(server.spec()) for _ in range(2)] == [scores] * 2
    assert len(server.calls) == calls


def test_a_fresh_run_probes_again(server):
    assert not probe_and_run(server.spec())
    says(server, "A", top={"A": 0.9})
    assert probe_and_run(server.spec(), fresh=True)
    assert probe_and_run(server.spec())


def test_a_dry_run_counts_what_is_left_and_makes_no_call(server):
    run(server.spec(), questions(4))
    with Calls(CallOptions(dry_run=True, price="1e6,2e6")) as calls:
        model = calls.open(server.spec())
        assert calls.can_score(model, VERDICTS)
        calls.plan(model, questions(10) * 2)
        [row] = calls.planned({}).table.to_dicts()
    assert (row["calls"], row["stored"], row["max_output_tokens"]) == (6, 4, 48)
    assert row["max_cost"] == row["input_tokens"] + 2 * 48
    assert len(server.calls) == 4


def test_models_share_one_budget(server):
    with Calls(CallOptions(max_calls=8)) as calls:
        collect(calls.open(server.spec("one")), questions(5))
        with pytest.raises(CallsStoppedError, match="--max-calls 8"):
            collect(calls.open(server.spec("two")), questions(5))
    assert len(server.calls) == 8
    run(server.spec("two"), questions(5), max_calls=2)


def test_tokens_cost_and_a_changing_served_model_are_reported(server):
    server.reply = lambda call: Says("two words", input_tokens=100, model=f"m-{call.number // 3}")
    _, calls = run(server.spec(), questions(5), price=["9,9", f"{server.spec()}=$1000, $50000"])
    usage = calls.settings()["usage"][server.spec()]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (500, 10, 1.0)
    for remarks in (calls.remarks(), run(server.spec(), questions(5))[1].remarks()):
        assert "served model changed, so the replies mix m-0 (3), m-1 (2)" in remarks[-1]


@pytest.mark.parametrize(("silent", "said"), [(3, "cost is not known"), (1, "none for 1)")])
def test_calls_without_usage_are_not_called_free(server, silent, said):
    server.reply = lambda call: (
        Raw({"choices": [{"text": "4"}]}) if call.number < silent else Says()
    )
    _, calls = run(server.spec(), questions(3), price="1,2")
    assert calls.settings()["usage"][server.spec()]["cost"] is None
    assert said in calls.remarks()[0]


@pytest.mark.parametrize(
    "options",
    [
        {"max_calls": -1},
        {"concurrency": 0},
        {"timeout": 0},
        {"revision": " "},
        *({"price": price} for price in ("1", "1,2,3", "a,b", "-1,2", "nan,1", "gpt=1,2")),
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        CallOptions(**options)


def test_the_store_command_lists_and_prunes(server, cli):
    run(server.spec("old"), questions(3))
    sql("UPDATE replies SET received = received - 40 * 86400")
    run(server.spec("new"), questions(2))
    rows = cli("store", "--json").json["rows"]
    assert [(row["calls"], row["input_tokens"]) for row in rows] == [(2, 4), (3, 6)]
    assert cli("store", "--prune").status == 2
    assert "Did you mean" in cli("store", "--prune", "--model", server.spec("odl")).err
    assert "Deleted 3 calls" in cli("store", "--prune", "--older-than", 30).out
    assert paribus.store().table["model"].to_list() == [server.spec("new")]
    paribus.store(model=server.spec("new"), prune=True)
    assert "Found 0 calls" in cli("store").out


def test_a_store_in_the_first_format_is_read(server):
    cache_folder().mkdir()
    for statement in (*store.MIGRATIONS["create-tables"], "PRAGMA user_version = 1"):
        sql(statement)
    sql(f"INSERT INTO sources VALUES (1, 'openai:m', 'openai:m@{server.url}', '', 0)")
    keys = {"text": "40d4346d736aae3542d34e9763ecad88", "score": "bcec52054c888b4af98c69fad114a905"}
    for text, key in keys.items():
        sql(f"""INSERT INTO replies VALUES (1, x'{key}', 1, '{{"text":"{text}"}}')""")
    requests = [Generate(chat("hi"), 8), Score("hi", (" a",))]
    assert run(server.spec("m"), requests)[0] == ["text", "score"]


def test_a_later_release_migrates_and_keeps_the_replies(server, monkeypatch):
    run(server.spec(), questions(2))
    monkeypatch.setitem(store.MIGRATIONS, "add-notes", ("ALTER TABLE sources ADD note TEXT",))
    monkeypatch.setattr(store, "VERSION", store.VERSION + 1)
    run(server.spec(), questions(2))
    sql("SELECT note FROM sources")
    assert len(server.calls) == 2


def test_a_newer_or_broken_store_is_refused_before_any_call(server):
    run(server.spec(), questions(1))
    sql("PRAGMA user_version = 99")
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        run(server.spec(), questions(2))
    store.store_path().write_text("not a database" * 100)
    with pytest.raises(InputError, match="PARIBUS_CACHE"):
        run(server.spec(), questions(2))
    assert len(server.calls) == 1


def test_a_failed_probe_is_one_failed_call(server):
    server.reply = lambda call: Says("A", {"A": 0.9}) if call.number else Fails(400)
    assert probe_and_run(server.spec())
    assert len(server.calls) == 5
    probe_and_run(server.spec())
    assert len(server.calls) == 6


def test_a_damaged_reply_is_asked_for_again(server):
    run(server.spec(), questions(3))
    sql("""UPDATE replies SET reply = '{"logprobs":[null]}' WHERE rowid = 1""")
    assert (run(server.spec(), questions(3))[0], len(server.calls)) == (["ok"] * 3, 4)


@pytest.mark.parametrize(("max_calls", "stored"), [(None, False), (100, True)])
def test_simulated_models_use_the_store_only_to_resume(max_calls, stored):
    run("sim:small", [Score("Review: fine\nSentiment:", (" a", " b"))], max_calls=max_calls)
    assert store.store_path().exists() == stored


@pytest.mark.parametrize("finished_by_a_fresh_run", [True, False])
def test_fresh_answers_outlast_a_stop_at_a_later_stage(server, tmp_path, finished_by_a_fresh_run):
    def answer_then_judge(requests, **options):
        with Calls(CallOptions(**options)) as calls:
            with calls.answering(server.spec(), tmp_path / "a.jsonl") as model:
                collect(model, requests)
            collect(calls.open(server.spec("judge")), questions(4))

    with pytest.raises(CallsStoppedError):
        answer_then_judge(questions(6), fresh=True, max_calls=8)
    # A plain rerun finds every answer in the file, and so asks for none.
    again = questions(6) if finished_by_a_fresh_run else []
    answer_then_judge(again, fresh=finished_by_a_fresh_run)
    assert len(server.calls) == 10
    answer_then_judge(questions(6), fresh=True)
    assert len(server.calls) == 20
