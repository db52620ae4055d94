"""Sounds against libsndfile, and `std/audio` against torchaudio and Whisper's feature extractor."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import torchaudio
import transformers

TIME = np.arange(30011) / 22050
STEREO = np.stack([0.5 * np.sin(2000 * TIME**2), 0.25 * np.sin(9000 * TIME)], 1).astype("f4")
SUBTYPES = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]


@pytest.mark.parametrize(
    ("name", "subtype"),
    [*(("a.WAV", subtype) for subtype in SUBTYPES), ("a.flac", "PCM_16"), ("a.flac", "PCM_24"), ("a.mp3", None)],
)
@pytest.mark.parametrize("channels", [1, 2])
def test_samples_are_libsndfiles(name, subtype, channels, cg):
    soundfile.write(name, STEREO[:, :channels], 22050, subtype)
    expected, rate = soundfile.read(name, dtype="float32", always_2d=True)
    found = cg.values(f'load("{name}")')
    assert found["rate"] == rate
    np.testing.assert_allclose(found["samples"], expected.T, rtol=0, atol=1e-5)


@pytest.mark.parametrize("length", [b"\xff\xff\xff\xff", b"\x00\xf0\xff\x7f", b"\0\0\0\0"])
def test_a_wav_file_from_a_pipe_has_all_its_samples(length, cg):
    soundfile.write("a.wav", STEREO, 22050, "PCM_16")
    whole, expected = Path("a.wav").read_bytes(), soundfile.read("a.wav", dtype="float32")[0]
    Path("a.wav").write_bytes(whole[:4] + length + whole[8:40] + length + whole[44:])
    np.testing.assert_array_equal(cg.value('load("a.wav").samples'), expected.T)


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_a_sound_that_is_cut_short_is_refused(name, cg):
    soundfile.write(name, STEREO, 22050)
    Path(name).write_bytes(Path(name).read_bytes()[:9000])
    assert "cut short" in cg.refusal(f'load("{name}")')


def test_a_saved_sound_opens_in_libsndfile(cg):
    np.save("a.npy", STEREO.T)
    cg.run('save("b.wav", (samples = load("a.npy"), rate = 8000))')
    samples, rate = soundfile.read("b.wav", dtype="float32")
    assert rate == 8000 and np.array_equal(samples, STEREO)


@pytest.mark.parametrize(("old", "new"), [(44100, 16000), (48000, 16000), (8000, 16000), (22050, 22050), (7, 11)])
def test_resampling_is_torchaudios(old, new, cg):
    np.save("a.npy", STEREO[:, 0])
    expected = torchaudio.functional.resample(torch.from_numpy(STEREO[:, 0]).double(), old, new)
    found = cg.value(f'audio.resample(load("a.npy"), {old}, {new})', 'import "std/audio"')
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("mels", [80, 128])
def test_log_mel_is_whispers(mels, cg):
    np.save("a.npy", STEREO[:, 0])
    extractor = transformers.WhisperFeatureExtractor(feature_size=mels)
    [expected] = extractor(STEREO[:, 0], sampling_rate=16000)["input_features"]
    found = cg.value(f'load("a.npy") |> audio.pad_or_trim(480000) |> audio.log_mel({mels})', 'import "std/audio"')
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3)
