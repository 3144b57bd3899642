"""A real llama-server on 127.0.0.1, serving a small model that `hf:` can load as well."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def find_program():
    """The llama-server that .ci/install-llama-server installs, or one on the PATH."""
    return shutil.which("llama-server", path=TOOLS / "llama/bin") or shutil.which("llama-server")


@contextmanager
def serving(program, log):
    """Start the server, and yield the spec of its model."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "-m", _weights(), "--host", "127.0.0.1", "--port", str(port)]
    command += ["-c", "4096", "-np", "1", "-fa", "off", "-t", "1"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            while not _healthy(port):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"openai:smol@http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _healthy(port):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False


def _weights():
    path = TOOLS / "smollm2-135m-instruct-f32.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _write_gguf(path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    return path


def _write_gguf(path):
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(name):
        return json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))

    config = read("config.json")
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(read("tokenizer_config.json")["chat_template"])
    _add_vocabulary(writer, read("tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for theirs, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        name, array = names.get_name(theirs, try_suffixes=(".weight",)), tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            # transformers rotates the two halves of a head; llama.cpp, neighbouring rows.
            array = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer, tokenizer):
    from gguf import TokenType

    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [TokenType.CONTROL if t in special else TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
