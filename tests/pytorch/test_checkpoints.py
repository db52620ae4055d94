"""The files that `torch.save` writes."""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn


def network():
    return nn.ModuleDict({"layers": nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3)]), "norm": nn.BatchNorm1d(3)})


@pytest.mark.parametrize(("name", "is_zip"), [("a.pt", True), ("a.PTH", False), ("pytorch_model.bin", True)])
def test_a_state_dict_loads_with_no_schema(name, is_zip, cg):
    table = torch.arange(24.0).reshape(4, 6)
    views = {"turned": table.T, "part": table[1:, ::2], "half": table.half(), "mask": table > 9, "none": table[:0]}
    state = {**network().state_dict(), **views}
    torch.save(state, name, _use_new_zipfile_serialization=is_zip)
    found = cg.values("p", f'let p = load("{name}")\nlet layers: [(weight: f32[3, 3], bias: f32[3]); 2] = p.layers')
    assert found.keys() == state.keys()
    for key, tensor in state.items():
        np.testing.assert_array_equal(found[key], tensor.numpy(), strict=True)


def test_a_training_checkpoint_gives_a_generic_schema_its_sizes(cg):
    model = network().bfloat16()
    torch.save(
        {"epoch": 7, "model": model.state_dict(), "optimizer": torch.optim.Adam(model.parameters()).state_dict()},
        "a.pt",
    )
    source = """schema Linear<D, T: float> { weight: T[D, D], bias: T[D] }
    schema Saved<D, L, T: float> { epoch: i64, model: (layers: [Linear<D, T>; L]) }
    let saved: Saved = load("a.pt")
    let same: Saved<3, 2, bf16> = saved"""
    found = cg.values("promote(saved, f32)", source)
    assert found["epoch"] == 7
    assert np.array_equal(found["model.layers.1.bias"], model["layers"][1].bias.detach().float())


def test_a_sequence_of_equal_layers_is_a_list(cg):
    torch.save({"net": nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).state_dict(), "name": "a"}, "a.ckpt")
    assert cg.run('for layer in load("a.ckpt").net { print(len(layer.bias)) }') == "2\n2\n"
    assert "str" in cg.refusal('let p: (name: i64) = load("a.ckpt")')


def test_shards_load_through_their_index(cg):
    torch.save({"a": torch.ones(2)}, "m-1.bin")
    torch.save({"b": torch.zeros(3)}, "m-2.bin")
    Path("m.bin.index.json").write_text(json.dumps({"weight_map": {"a": "m-1.bin", "b": "m-2.bin"}}))
    assert {key: value.tolist() for key, value in cg.values('load("m.bin.index.json")').items()} == {
        "a": [1, 1],
        "b": [0] * 3,
    }


class Call:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("other", "name"),
    [(Call(), "mkdir"), (argparse.Namespace(rate=1), "argparse.Namespace"), (torch.eye(2).to_sparse(), "sparse")],
)
def test_anything_else_is_refused_by_name_and_never_run(other, name, cg):
    torch.save({"w": torch.ones(2), "other": other}, "a.pt")
    assert name in cg.refusal('load("a.pt")')
    assert not Path("ran").exists()
