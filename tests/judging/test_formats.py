import json

import polars as pl
import pytest

from paribus.errors import InputError
from paribus.formats.answers import read_answers
from paribus.formats.prompts import read_prompts


def write(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_alpaca_eval_outputs(data):
    path = data / "formats/alpaca_eval/model_outputs.json"
    expected = [
        (r["instruction"], r["generator"], r["output"]) for r in json.loads(path.read_text())
    ]
    assert read_answers(path).select("prompt", "model", "answer").rows() == expected
    assert read_prompts(path)["category"][0] == "helpful_base"


def test_arena_hard_new_layout(data):
    folder = data / "formats/arena_hard_new"
    path = folder / "model_answer/o3-mini-2025-01-31.jsonl"
    answers = read_answers(path)
    assert answers["answer"].to_list() == [
        r["messages"][-1]["content"]["answer"] for r in records(path)
    ]
    asked = read_prompts(folder / "question.jsonl").select("prompt_id", "prompt").rows()
    assert set(answers.select("prompt_id", "prompt").rows()) == set(asked)


def test_arena_hard_old_layout(data):
    folder = data / "formats/arena_hard_old"
    path = folder / "model_answer/command-a.jsonl"
    expected = [(r["question_id"], r["choices"][0]["turns"][0]["content"]) for r in records(path)]
    assert read_answers(path).select("prompt_id", "answer").rows() == expected
    asked = [r["turns"][0]["content"] for r in records(folder / "question.jsonl")]
    assert read_prompts(folder / "question.jsonl")["prompt"].to_list() == asked


def test_mt_bench_has_a_row_per_turn(data):
    folder = data / "formats/mt_bench"
    prompts = read_prompts(folder / "question.jsonl")
    race = prompts.filter(prompt_id="101")
    assert prompts.height == 160
    assert race.select("turn", "reference").rows() == [
        (1, "You are in second place."),
        (2, "Uncertain."),
    ]
    path = folder / "model_answer/phi-3.jsonl"
    expected = [turn for r in records(path) for turn in r["choices"][0]["turns"]]
    assert read_answers(path)["answer"].to_list() == expected


def test_text_and_chats_can_share_a_column(tmp_path):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    path = write(tmp_path / "p.jsonl", {"prompt": chat}, {"prompt": "[1, 2]"}, {"prompt": chat[1:]})
    prompts = read_prompts(path)
    assert prompts["prompt"].to_list() == ["System: Be brief.\n\nUser: Hi", "[1, 2]", "Hi"]
    assert prompts["messages"].is_null().to_list() == [False, True, True]


def test_a_spreadsheet_keeps_ids_and_odd_answers(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("Prompt ID;Prompt;Answer\r\n001;Say none;None\r\n002;Say nothing;\r\n")
    rows = read_answers(path).select("prompt_id", "model", "answer").rows()
    assert rows == [("001", "mine", "None"), ("002", "mine", "")]


def test_a_recorded_failure_is_no_answer(tmp_path):
    frame = pl.DataFrame({"prompt": ["a", "b", "c"], "answer": ["$ERROR$", None, ""]})
    assert read_answers(frame, "m")["answer"].to_list() == [None, None, ""]
    (tmp_path / "m.csv").write_text("prompt,answer,error\na,,timed out\nb,,\n")
    assert read_answers(tmp_path / "m.csv")["answer"].to_list() == [None, ""]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"prompt": " "}, "2: the prompt is empty"),
        ({"prompt": [{"role": "assistant", "content": "Hi"}]}, "2: a prompt's last message"),
        ({"prompt": [{"role": "tool", "content": "Hi"}]}, "2: the role 'tool'"),
        ({"prompt": [{"role": "user", "content": [{"type": "image_url"}]}]}, "2: .*image_url"),
    ],
)
def test_a_bad_prompt_is_named_by_its_row(tmp_path, record, cause):
    with pytest.raises(InputError, match=cause):
        read_prompts(write(tmp_path / "p.jsonl", {"prompt": "Fine"}, record))


def test_missing_columns_are_named():
    with pytest.raises(InputError, match="no `prompt` column"):
        read_prompts(pl.DataFrame({"query": ["Hi"]}))
    with pytest.raises(InputError, match="no `answer` column"):
        read_answers(pl.DataFrame({"prompt": ["Hi"]}))


def test_a_blank_prompt_is_no_prompt():
    given = pl.DataFrame({"prompt_id": ["1", "2"], "prompt": ["", " "], "answer": ["a", "b"]})
    assert read_answers(given, "m")["prompt"].to_list() == [None, None]
    with pytest.raises(InputError, match="no `prompt`"):
        read_answers(given.drop("prompt_id"), "m")


@pytest.mark.parametrize("name", ["answers.csv", "answers.tab", "answers"])
def test_a_blank_cell_is_an_empty_answer_whatever_the_file_is_called(tmp_path, name):
    (tmp_path / name).write_text("prompt,answer,error\none,,\ntwo,,timed out\nthree,3,\n")
    assert read_answers(tmp_path / name)["answer"].to_list() == ["", None, "3"]


@pytest.mark.parametrize("name", ["answers.jsonl", "answers.txt"])
def test_a_null_is_a_failed_call_whatever_the_file_is_called(tmp_path, name):
    rows = {"prompt": "one", "answer": None}, {"prompt": "two", "answer": ""}
    assert read_answers(write(tmp_path / name, *rows))["answer"].to_list() == [None, ""]
