"""Reading a label from generated text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paribus.fewshot.parsing import parse_label

MOODS = ("negative", "positive", "no_impact")


@pytest.mark.parametrize(
    ("reply", "words", "expected"),
    [
        (" positive", MOODS, "positive"),
        ("**Positive.**", MOODS, "positive"),
        ("No impact", MOODS, "no_impact"),
        ("Output: negative\n\nInput: Lovely\nOutput: positive", MOODS, "negative"),
        ("Positive. There is nothing negative in it.", MOODS, "positive"),
        ("The review is negative, not positive.", MOODS, "negative"),
        ('{\n  "label": "positive"\n}', MOODS, "positive"),
        ("<think>negative?</think>\npositive", MOODS, "positive"),
        ("<think>It seems positive", MOODS, None),
        ("It is not positive.", MOODS, None),
        ("positive or negative", MOODS, None),
        ("positively unsure", MOODS, None),
        ("", MOODS, None),
        ("I have no idea.", ("no", "yes"), None),
        ("No, it does not.", ("no", "yes"), "no"),
        ("That is not spam.", ("spam", "not spam"), "not spam"),
        ("A fair answer is B", ("A", "B"), "B"),
        ("(A)", ("A", "B"), "A"),
        ("I give it 10.", ("1", "10"), "10"),
        ("1.5", ("1", "5"), None),
        ("这是好评。", ("差评", "好评"), "好评"),
        ("He left early", ("He left.", "He left early."), "He left early."),
    ],
)
def test_replies(reply, words, expected):
    found = parse_label(reply, words, "Output: ")
    assert (None if found is None else words[found]) == expected


WORDS = st.lists(st.text("abC好(.*+", min_size=1, max_size=4), min_size=2, max_size=5, unique=True)


@given(WORDS, st.text(max_size=30))
def test_a_word_on_its_own_line_is_the_answer_whatever_follows(words, rest):
    assert [parse_label(f"{word}\n{rest}", words) for word in words] == list(range(len(words)))


@given(WORDS, st.text(max_size=30))
def test_any_reply_gives_a_word_or_none(words, reply):
    assert parse_label(reply, words) in (None, *range(len(words)))
