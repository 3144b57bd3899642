"""The openai: back end and the commands against a real server."""

import numpy as np
import pytest

import paribus
from paribus.models.ask import CannotScoreError, collect
from paribus.models.load import load_backend
from paribus.models.protocol import Generate, Message, Score
from tests.served import llama

LOCAL = f"hf:{llama.MODEL}"
REVIEWS = "Review: A joy.\nSentiment: positive\n\nReview: A mess.\nSentiment: negative\n\nReview: "


@pytest.fixture(scope="module")
def spec(unavailable, tmp_path_factory):
    if (program := llama.find_program()) is None:
        unavailable("needs llama-server, which .ci/install-llama-server gets with micromamba")
    with llama.serving(program, tmp_path_factory.mktemp("llama") / "log") as served:
        yield served


@pytest.fixture(scope="module")
def local():
    return load_backend(LOCAL)


def test_text_logprobs_match_the_local_model(spec, local):
    prompts = [f"{REVIEWS}{text}\nSentiment:" for text in ("Dull and slow.", "I loved it!")]
    labels = (" positive", " negative")
    expected = collect(local, [Score(prompt, labels) for prompt in prompts])
    scores = paribus.load_model(spec).score(prompts, labels)
    np.testing.assert_allclose(scores, [reply.logprobs for reply in expected], atol=0.01)


def test_chat_logprobs_match_the_local_model(spec, local):
    request = Score((Message("user", "Is the sea wet? Answer Yes or No."),), ("Yes", "No"))
    [served], [expected] = collect(load_backend(spec), [request]), collect(local, [request])
    assert served.method == "next-token"
    np.testing.assert_allclose(served.logprobs, expected.logprobs, atol=0.01)


def test_greedy_text_matches_the_local_model(spec, local):
    request = Generate((Message("user", "Name three colours."),), max_tokens=3)
    [served], [expected] = collect(load_backend(spec), [request]), collect(local, [request])
    assert (served.text, served.stop_reason) == (expected.text, "length")
    assert (served.input_tokens, served.output_tokens) == (expected.input_tokens, 3)


def test_an_unlikely_word_is_bounded_from_above(spec, local):
    request = Score(f"{REVIEWS}Dull.\nSentiment:", (" negative", " banana"))
    [served], [exact] = collect(load_backend(spec), [request]), collect(local, [request])
    assert served.censored == (1,)
    assert exact.logprobs[1] < served.logprobs[1] < served.logprobs[0]


@pytest.mark.parametrize("label", [" very good", " flabbergasting"])
def test_the_ignored_echo_is_not_taken_for_a_score(spec, label):
    with pytest.raises(CannotScoreError, match="single tokens"):
        paribus.load_model(spec).score([f"{REVIEWS}Dull.\nSentiment:"], [" negative", label])


def test_a_prompt_past_the_window_fails_alone(spec):
    long, short = collect(load_backend(spec), [Generate("word " * 5000, 1), Generate("Hi", 1)])
    assert "context" in long.error
    assert short.error is None
