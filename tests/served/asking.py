"""Shorthand for the tests of the back ends."""

from paribus.models.ask import collect
from paribus.models.budget import Limits
from paribus.models.load import load_backend
from paribus.models.protocol import Generate, Message


def chat(text):
    return (Message("user", text),)


def questions(count):
    return [Generate(chat(f"question {number}"), 8) for number in range(count)]


def ask(spec, requests, **limits):
    return collect(load_backend(spec, limits=Limits(**limits)), requests)
