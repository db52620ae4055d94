"""GGUF files against the `gguf` package and llama.cpp."""

import io
import re
import struct
from pathlib import Path

import gguf
import numpy as np
import onnx
import onnxruntime
import pytest
import sentencepiece
import transformers
from conftest import EXAMPLES
from gguf import GGMLQuantizationType as Kind
from smol_gguf import SMOL, program, smol

WRITTEN = ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1"]
# Where each format has its `f16` scales.
SCALES = {"Q8_0": [0], "Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2]}
SCALES |= {"Q2_K": [80, 82], "Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}
RANDOM = np.random.default_rng(0)
PROSE = (EXAMPLES.parent / "docs" / "gradients.md").read_text(encoding="utf-8")
SAMPLES = ["Hello, world! It's 12345 o'clock.", "  two\n\nlines\t日本語 🙂 café", ""]


def write(path, fill):
    writer = gguf.GGUFWriter(path, "llama")
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_blocks(name, rows=37, columns=512):
    """Any bytes make a block, so long as its scales are finite. Gives the weights."""
    length, size = gguf.GGML_QUANT_SIZES[Kind[name]]
    blocks = RANDOM.integers(256, size=(rows * columns // length, size), dtype=np.uint8)
    for at in SCALES.get(name, []):
        blocks[:, at : at + 2] = np.float16(RANDOM.normal(0, 0.01, (len(blocks), 1))).view(np.uint8)
    write("w.gguf", lambda it: it.add_tensor("w", blocks.reshape(rows, -1), raw_dtype=Kind[name]))
    return gguf.dequantize(blocks.reshape(rows, -1), Kind[name])


@pytest.mark.parametrize("name", SCALES)
def test_a_format_is_decoded_multiplied_and_differentiated(name, cg):
    w, x = write_blocks(name), RANDOM.standard_normal((21, 512), np.float32)
    np.save("x.npy", x)
    statements = """let (w, x) = (load("w.gguf").w, load("x.npy"))
graph linear<W: tensor>(x: f32[T, I], w: W[O, I]) { x @ transpose(cast(w, f32)) }"""
    parts = "all = cast(w, f32), rows = cast(w[[3, 0]], f32), many = linear(x, w), one = cast(w, f32) @ x[0]"
    found = cg.values(f"({parts}, slope = grad(sum(linear(x, w)), x))", statements)
    np.testing.assert_array_equal(found["all"], w)
    np.testing.assert_array_equal(found["rows"], w[[3, 0]])
    for key, value in {"many": x @ w.T, "one": w @ x[0], "slope": np.tile(w.sum(0), (21, 1))}.items():
        np.testing.assert_allclose(found[key], value, 0, 2e-4 * np.abs(value).max(), err_msg=key)


@pytest.mark.parametrize("name", WRITTEN)
def test_quantise_and_save_write_the_packages_bytes(name, cg):
    w = RANDOM.standard_normal((5, 96), np.float32)
    w[1] = 0
    np.save("w.npy", w)
    settings = '(general = (name = "même"), width = 96)'
    cg.run(f'save("w.gguf", (w = quantise(load("w.npy"), "{name.lower()}"), b = ones([3]), metadata = {settings}))')
    reader = gguf.GGUFReader("w.gguf")
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    assert tensors["w"].tensor_type == Kind[name] and tensors["b"].data.tolist() == [1, 1, 1]
    np.testing.assert_array_equal(tensors["w"].data, gguf.quantize(w, Kind[name]))
    assert [reader.fields[key].contents() for key in ("general.name", "width")] == ["même", 96]


def test_a_saved_file_keeps_its_alignment(cg):
    def fill(writer):
        writer.add_custom_alignment(256)
        writer.add_tensor("a", np.float32([1, 2, 3]))
        writer.add_tensor("b", np.float32([4, 5]))

    write("w.gguf", fill)
    cg.run('save("again.gguf", load("w.gguf"))')
    reader = gguf.GGUFReader("again.gguf")
    assert reader.alignment == 256 and [tensor.data.tolist() for tensor in reader.tensors] == [[1, 2, 3], [4, 5]]
    assert "power of two" in cg.refusal('save("w.gguf", (a = ones([1]), metadata = (general = (alignment = 48,),)))')


@pytest.mark.parametrize("name", SCALES)
def test_onnxruntime_runs_an_exported_product_quantised(name, cg):
    w, x = write_blocks(name), RANDOM.standard_normal((3, 512), np.float32)
    Path("m.cg").write_text('let w = load("w.gguf").w\ngraph main(x: f32[T, 512]) { x @ transpose(cast(w, f32)) }')
    cg("export", "m.cg", "-o", "m.onnx")
    assert "MatMulNBits" in [node.op_type for node in onnx.load("m.onnx").graph.node]
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, {"x": x})
    np.testing.assert_allclose(found, x @ w.T, 0, 1e-4 * np.abs(found).max())


def test_another_format_is_refused_by_name(cg):
    write_blocks("IQ4_NL")
    assert "IQ4_NL" in cg.refusal('let file: (w: quantised[37, 512]) = load("w.gguf")')


def test_damage_is_a_clear_error(cg):
    write_blocks("Q4_0")
    whole = Path("w.gguf").read_bytes()
    rows = whole.index(struct.pack("<QQ", 512, 37))
    huge = struct.pack("<Q", 1 << 60)
    for damaged in (whole[:30], whole[:-100], whole[:8] + huge + whole[16:], whole[:rows] + huge + whole[rows + 8 :]):
        Path("w.gguf").write_bytes(damaged)
        assert "w.gguf" in cg.refusal('print(shape(load("w.gguf").w))')


def assert_tokenizes(cg, path, encode):
    for text in SAMPLES:
        Path("text.txt").write_text(text, encoding="utf-8")
        start = f'let tokenizer = load("{path}").tokenizer\nlet text: string = load("text.txt")'
        assert cg.value("tokenizer.encode(text, special = false)", start).tolist() == encode(text)


def test_a_byte_level_tokenizer_is_the_originals(cg):
    assert_tokenizes(cg, smol("Q4_K_M"), transformers.AutoTokenizer.from_pretrained(SMOL).encode)


def test_a_sentencepiece_tokenizer_is_the_originals(cg):
    model = io.BytesIO()
    options = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}
    lines = iter(PROSE.splitlines())
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, model_type="bpe", vocab_size=700, minloglevel=2, **options
    )
    pieces, ids = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()), list(range(700))

    def fill(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_list(pieces.id_to_piece(ids))
        writer.add_token_scores(pieces.get_score(ids))
        writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * 441)

    write("t.gguf", fill)
    assert_tokenizes(cg, "t.gguf", pieces.encode)


def test_the_chat_example_answers_from_a_quantised_file(cg):
    answer = cg.example("chat_gguf.cg", model=smol("Q4_K_M"), prompt="What is the capital of France?", temperature=0)
    assert "Paris" in answer


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_K_M"])
def test_perplexity_is_within_a_hundredth_of_llama_cpps(kind, cg):
    Path("text.txt").write_text(PROSE, encoding="utf-8")
    report = program("llama-perplexity", "-m", smol(kind), "-f", "text.txt", "-c", 512, "--chunks", 2, "-t", 2)
    # It scores the second half of each window.
    ours = cg.run(f"""import "{EXAMPLES}/chat_gguf.cg"
let model: chat_gguf.Model = load("{smol(kind)}")
let text: string = load("text.txt")
graph loss(ids: i64[512]) {{
    let (x, _) = chat_gguf.read(ids, Past = 0, cache = chat_gguf.new_cache(512, model), p = model)
    cross_entropy(chat_gguf.scores(x[256:511], model), ids[257:])
}}
let ids = model.tokenizer.encode(text)
print(exp((loss(ids[:512]) + loss(ids[512:1024])) / 2))
""")
    theirs = float(re.search(r"PPL = ([0-9.]+)", report)[1])
    assert float(ours) == pytest.approx(theirs, rel=0.01)
