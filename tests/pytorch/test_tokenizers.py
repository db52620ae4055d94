"""`tokenizer.json`, against the tokenizers library and the chat templates of transformers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = [
    SMOL,
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "openai/whisper-tiny",
]
TEXTS = [
    "",
    "Hello, world!",
    "  two  spaces,\ta tab\nand a line end ",
    "Zürich's cafés sold 1,204 naïve croissants. Cafe\u0301",
    "日本語のテキスト 👩‍🔬🙂 مرحبا",
    "<|im_start|> [CLS] </s> <|endoftext|>",
    "long " * 300,
]


@pytest.mark.parametrize("model", MODELS)
def test_ids_and_texts_are_those_of_tokenizers(model, cg):
    reference = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    Path("texts.json").write_text(json.dumps(TEXTS))
    setup = f'let t = load("hf://{model}/tokenizer.json")\nlet texts = load("texts.json")\n'
    found = cg.values(
        "(all = t.encode_batch(texts), plain = t.encode(texts[3], special = false), cut = t.encode(texts[6], max_length = 9))",
        setup
        + """for i in range(len(texts)) {
            let ids = t.encode(texts[i])
            var streamed = ""
            for end in range(len(ids)) { streamed += t.decode_last(ids[: end + 1]) }
            save(f"{i}.txt", t.decode(ids))
            save(f"{i}-streamed.txt", streamed)
            save(f"{i}-special.txt", t.decode(ids, special = true))
        }""",
    )
    for index, text in enumerate(TEXTS):
        ids = reference.encode(text).ids
        assert found["all.ids"][index][found["all.mask"][index]].tolist() == ids
        decoded = [Path(f"{index}{kind}.txt").read_bytes().decode() for kind in ["", "-streamed", "-special"]]
        assert decoded == [reference.decode(ids), reference.decode(ids), reference.decode(ids, False)]
    assert found["plain"].tolist() == reference.encode(TEXTS[3], add_special_tokens=False).ids
    reference.enable_truncation(9)
    assert found["cut"].tolist() == reference.encode(TEXTS[6]).ids
    padding = transformers.AutoTokenizer.from_pretrained(model).pad_token_id
    assert np.all(found["all.ids"][~found["all.mask"]] == padding)


OWN_TEMPLATE = """{{ bos_token }}{% for message in messages %}
    {% if message.role == 'tool' %}{{ raise_exception('no tools here') }}{% endif %}
    {% if tools is not none or loop.index0 > 5 %}{% break %}{% endif %}
[{{ message['role'].upper() }}] {% generation %}{{ message.content.strip().split('|')[0] | tojson }}{% endgeneration %}

{% endfor %}
{{ messages[:2] | tojson }} {{ [1, true, none] | tojson }}
{%- if add_generation_prompt %}{{ eos_token }} {{ strftime_now('%Y') }}{% endif %}
"""


@pytest.mark.parametrize("template", [None, OWN_TEMPLATE])
def test_a_chat_is_the_prompt_that_transformers_makes(template, cg):
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        shutil.copy(hf_hub_download(SMOL, name), name)
    if template:
        Path("chat_template.jinja").write_text(template)
    turns = [("user", " <b>Hé</b> & 'you'|rest"), ("assistant", "{{ 1 }}"), ("user", "Bye")]
    messages = [{"role": role, "content": content} for role, content in turns]
    Path("messages.json").write_text(json.dumps(messages))
    reference = transformers.AutoTokenizer.from_pretrained(SMOL)
    for reply in [True, False]:
        expected = reference.apply_chat_template(messages, chat_template=template, add_generation_prompt=reply)
        found = cg.value(f'load("tokenizer.json").chat(load("messages.json"), reply = {str(reply).lower()})')
        assert reference.decode(found) == reference.decode(expected["input_ids"])
        assert found.tolist() == expected["input_ids"]
    if template:
        assert "no tools here" in cg.refusal('load("tokenizer.json").chat([("tool", "")])')
