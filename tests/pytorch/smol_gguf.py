"""SmolLM2 as GGUF files that llama.cpp's own quantiser wrote. `.ci/run` installs it under target/, where they are kept."""

import json
import subprocess
from pathlib import Path

import gguf  # type: ignore[import-not-found]
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = Path(__file__).resolve().parents[2] / "target" / "llama.cpp"


def program(name: str, *arguments: object) -> str:
    """What one of llama.cpp's programs prints."""
    command = [str(FOLDER / "bin" / name), *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=True)
    return ran.stdout + ran.stderr


def smol(kind: str) -> Path:
    """`kind` is one of `llama-quantize`'s, such as Q4_K_M."""
    path, part = FOLDER / f"smol-{kind}.gguf", FOLDER / f"{kind}.part"
    if not path.exists():
        if kind == "F32":
            convert(part)
        else:
            program("llama-quantize", smol("F32"), part, kind)
        part.rename(path)
    return path


def convert(path: Path) -> None:
    config, tokenizer, settings = (
        json.loads(Path(hf_hub_download(SMOL, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(groups)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if it in special else gguf.TokenType.NORMAL for it in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(hf_hub_download(SMOL, "model.safetensors")).items():
        # llama.cpp rotates neighbouring features, where transformers rotates a head's two halves.
        if count := {"q_proj": heads, "k_proj": groups}.get(name.split(".")[-2]):
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
