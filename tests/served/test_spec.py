import pytest
from hypothesis import given
from hypothesis import strategies as st

from paribus.errors import InputError
from paribus.models.spec import Spec, is_spec, parse_spec

URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hf:org/name", Spec("hf", "org/name")),
        ("hf:org/name@v2", Spec("hf", "org/name@v2")),
        (r"hf:C:\models\mine", Spec("hf", r"C:\models\mine")),
        (" OpenAI: gpt-4o ", Spec("openai", "gpt-4o")),
        ("openai:ft:gpt-4o:acme::x1", Spec("openai", "ft:gpt-4o:acme::x1")),
        (f"openai:llama3:8b@{URL}/", Spec("openai", "llama3:8b", URL)),
        (f"openai:@cf/meta/llama-3.1@{URL}", Spec("openai", "@cf/meta/llama-3.1", URL)),
        ("openai:m@HTTP://LocalHost:1/V1", Spec("openai", "m", "http://localhost:1/V1")),
        ("openai:m@http://[::1]:1/v1", Spec("openai", "m", "http://[::1]:1/v1")),
        ("anthropic:claude@20250101", Spec("anthropic", "claude@20250101")),
    ],
)
def test_specs(text, expected):
    assert parse_spec(text) == expected
    assert is_spec(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gpt-4o", "names no back end"),
        (URL, "names no back end"),
        ("opnai:m", "Did you mean 'openai'"),
        ("openai:", "No model is named"),
        (f"openai:@{URL}", "No model is named"),
        (f"hf:m@{URL}", "take no address"),
        # Read as names, these would send the prompts to OpenAI.
        ("openai:m@localhost", "in full"),
        ("openai:m@127.0.0.1:8000/v1", "in full"),
        ("openai:m@127.0.0.1", "in full"),
        ("openai:m@gpu-box/v1", "in full"),
        (f"openai:{URL}", "in full"),
        ("openai:m@", "in full"),
        ("openai:m@http:/127.0.0.1/v1", "not valid"),
        ("openai:m@ftp://127.0.0.1/v1", "not valid"),
        ("openai:m@http://127.0.0.1:port/v1", "not valid"),
        (f"openai:m@{URL}/chat/completions", "ends before"),
    ],
)
def test_bad_specs(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_spec(text)


@pytest.mark.parametrize(
    "text",
    [
        "openai:m@http://me:SECRET@127.0.0.1/v1",
        f"openai:m@{URL}?key=SECRET",
        "openai:m@me:SECRET@127.0.0.1:8000/v1",
        "m@http://me:SECRET@127.0.0.1/v1",
    ],
)
def test_a_key_in_an_address_is_refused_and_not_quoted(text):
    with pytest.raises(InputError) as caught:
        parse_spec(text)
    assert "SECRET" not in str(caught.value)


PIECES = ["hf:", "openai:", "@", "http://", "m", ":", "/", "[", "80", " ", "?", "é", "\n", "."]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(PIECES[:2]))
def test_a_spec_is_refused_or_reads_back_the_same(text, prefix):
    try:
        spec = parse_spec(prefix + text)
    except InputError:
        return
    assert parse_spec(str(spec)) == spec
