import pytest

from paribus.models.served import pace


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(pace, "_FIRST_BACKOFF", 0.001)
    monkeypatch.setattr(pace, "_LONGEST_BACKOFF", 0.004)
    monkeypatch.setattr(pace, "_LONGEST_THROTTLED_BACKOFF", 0.02)
