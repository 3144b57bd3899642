"""Reading a checkpoint into a tokenizer and a network."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from paribus.errors import InputError
from paribus.models.hf.architecture import context_window
from paribus.models.hf.checkpoint import Checkpoint, reading
from paribus.models.hf.cpu import has_avx512, use_onednn
from paribus.models.hf.network import Network, enough_memory
from paribus.models.hf.quiet import quiet
from paribus.models.hf.tokens import Tokenizer
from paribus.phrases import listing


def load_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    with reading(checkpoint.name), quiet():
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        inner = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    # Where its files are missing, transformers makes up a tokenizer with no vocabulary.
    if len(inner) <= len(inner.added_tokens_decoder) + 1:
        raise InputError(
            f"{checkpoint.name} has no tokenizer. Save one there with tokenizer.save_pretrained."
        )
    return Tokenizer(
        inner, f"hf:{checkpoint.name}", context_window(config), config.is_encoder_decoder
    )


def load_network(checkpoint: Checkpoint, device: str, dtype: str) -> Network:
    target = _device(device)
    checkpoint.fetch_weights()
    with reading(checkpoint.name), quiet():
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        model, report = kind.from_pretrained(
            checkpoint.folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise InputError(
            f"hf:{checkpoint.name} lacks weights that a language model needs, so they would be "
            f"random: {listing(sorted(report['missing_keys']), 3)}. Give a text-generation model."
        )
    with enough_memory():
        model.to(target)
    if target.type == "cpu" and dtype == "float32" and has_avx512():
        with quiet():
            use_onednn(model)
    network = Network(model)
    if not config.is_encoder_decoder and network.sees_ahead():
        raise InputError(
            f"hf:{checkpoint.name} reads in both directions, like BERT, so it cannot predict what "
            "comes next. Give a text-generation model."
        )
    return network


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"There is no device {name}: torch sees {torch.cuda.device_count()} CUDA devices. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    return device
