"""The examples that go from a real input to an answer, against the same job in the usual libraries."""

import json
import re
import wave
from pathlib import Path

import numpy as np
import pandas
import piper
import pytest
import skimage.data
import soundfile
import torch
import torchaudio
import transformers
from conftest import EXAMPLES
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torchvision import models, transforms

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def answer():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)

    def answer(*turns, limit):
        messages = [{"role": ["user", "assistant"][at % 2], "content": turn} for at, turn in enumerate(turns)]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        ids = model.generate(**prompt, do_sample=False, max_new_tokens=limit)[0, prompt["input_ids"].shape[1] :]
        # A stream holds back a character that the limit has cut in two.
        return tokenizer.decode(ids, skip_special_tokens=True).rstrip(" \ufffd")

    return answer


@pytest.mark.parametrize("prompt", ["What is the capital of France?", "Repeat after me: 日本語 🙂 café"])
def test_chat_prints_what_transformers_does(prompt, answer, cg):
    assert cg.example("chat.cg", prompt=prompt, temperature=0, Limit=48) == answer(prompt, limit=48) + "\n"


def test_chat_holds_a_conversation(answer, cg):
    questions = ["Name one planet.", "Name another."]
    first = answer(questions[0], limit=16)
    second = answer(questions[0], first, questions[1], limit=16)
    assert cg.example("chat.cg", "\n".join(questions), temperature=0, Limit=16) == f"> {first}\n> {second}\n> "


def test_semantic_search_ranks_as_transformers_does(cg):
    lines = [f"Invoice {number} is overdue." for number in range(40)] + ["", "A kitten sleeps.", "Dogs bark. " * 200]
    Path("Notes.TXT").write_bytes("\ufeff".encode() + "\r\n".join(lines).encode())
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    tokens = tokenizer(["a small cat", *lines], padding=True, truncation=True, max_length=256, return_tensors="pt")
    with torch.no_grad():
        sums = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
    scores, best = torch.cosine_similarity(sums[:1], sums[1:]).topk(3)

    rows = [
        row.split()
        for row in cg.example("semantic_search.cg", lines="Notes.TXT", query="a small cat", K=3).splitlines()
    ]
    assert [int(row[1]) - 1 for row in rows] == best.tolist() and best[0] == 41
    np.testing.assert_allclose([float(row[0]) for row in rows], scores, atol=1e-3)


@pytest.mark.parametrize(("photo", "word"), [("chelsea", "cat"), ("coffee", "espresso")])
def test_a_photograph_gets_torchvisions_label(photo, word, cg):
    Image.fromarray(getattr(skimage.data, photo)()).save("photo.webp", lossless=True)
    network = models.resnet18().eval()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    steps = [
        transforms.ToTensor(),
        transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    with torch.no_grad():
        shares, classes = network(transforms.Compose(steps)(Image.open("photo.webp"))[None])[0].softmax(0).topk(5)
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]

    found = re.findall(r"([\d.]+)%  (.*)", cg.example("photo.cg", photo="photo.webp"))
    assert [label for _, label in found] == [labels[str(number)] for number in classes.tolist()]
    np.testing.assert_allclose([float(share) for share, _ in found], 100 * shares, atol=0.06)
    assert word in found[0][1]


def test_whisper_hears_what_transformers_does(cg):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    speaker = piper.PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", voice + end) for end in ["", ".json"]))
    with wave.open("speech.wav", "wb") as out:
        steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
        speaker.synthesize_wav("The weather is cold today, so we stay at home and read a book.", out, steady)
    samples, rate = soundfile.read("speech.wav", dtype="float32")
    samples = torchaudio.functional.resample(torch.from_numpy(samples), rate, 16000)
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    ids = model.generate(**processor(samples, sampling_rate=16000, return_tensors="pt"), language="en")

    heard = cg.example("whisper.cg", sound="speech.wav")
    assert heard == processor.decode(ids[0], skip_special_tokens=True) + "\n"
    assert rate != 16000 and "weather is cold today" in heard


def test_the_regression_is_numpys(cg):
    table = pandas.read_csv(EXAMPLES / "data/penguins.csv").dropna(subset=["flipper_length_mm", "body_mass_g"])
    slope, intercept = np.polyfit(table.flipper_length_mm, table.body_mass_g, 1)
    printed = cg.example("regression.cg")
    assert f"mass = {slope:.3f} * flipper {intercept:+.1f}, from {len(table)} penguins" in printed
    assert "Palmer penguins" in printed and "└──" in printed


def test_finetuning_has_pytorchs_losses_and_resumes(cg):
    text = (EXAMPLES.parent / "docs/language.md").read_text(encoding="utf-8")[:3000].strip()
    Path("notes.txt").write_text(text, encoding="utf-8")

    def train(steps, state):
        printed = cg.example(
            "finetune.cg", lines="notes.txt", state=Path(state).resolve(), Steps=steps, Batch=2, Context=32
        )
        return [float(loss) for loss in re.findall(r"loss (.*)", printed)]

    def lora(layer, name, part):
        return start[f"lora.layers.{layer}.{name}.{part}"]

    # The first of any number of steps is at the full rate, so these two runs are as one of four steps.
    losses = train(1, "state.safetensors")
    start = load_file("state.safetensors")
    losses += train(4, "state.safetensors")
    assert train(4, "state.safetensors") == []

    # After one step `down` has only decayed, as `up` was zero.
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32).requires_grad_(False)
    weights = []
    for number, layer in enumerate(model.model.layers):
        for name in "qv":
            down = (lora(number, name, "down") / (1 - 1e-5)).requires_grad_()
            up = torch.zeros_like(lora(number, name, "up")).requires_grad_()
            weights += [down, up]
            getattr(layer.self_attn, f"{name}_proj").register_forward_hook(
                lambda _, x, y, down=down, up=up: y + x[0] @ down.T @ up.T
            )
    optimizer = torch.optim.AdamW(weights, 1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4)
    ids = torch.tensor(transformers.AutoTokenizer.from_pretrained(SMOL)(text).input_ids)
    expected = []
    for batch in ids.unfold(0, 33, 32).split(2)[:4]:
        loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        schedule.step()
        expected.append(loss.item())
    np.testing.assert_allclose(losses, expected, atol=2e-3)
