"""The `hf:` back end: models that run in this process through transformers."""

from paribus.models.hf.model import HuggingFaceModel

__all__ = ["HuggingFaceModel"]
