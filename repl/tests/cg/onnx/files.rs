//! How a model's tensors are stored, and files that are not what they should be.

use cg_onnx::Message;
use cg_onnx::proto::{DataLocation, Entry, Model, SparseTensor, Tensor};
use cg_types::DType;

use super::build::{graph, integers, model, node, ramp, saved, tensor};
use super::dense;
use crate::support::Sandbox;

#[test]
fn each_field_gives_its_elements() {
    let narrow = |name, dtype, int32_data| Tensor { int32_data, ..tensor(name, dtype, &[2]) };
    let tensors = vec![
        Tensor { float_data: vec![0.1, f32::NEG_INFINITY], ..tensor("a", DType::F32, &[2]) },
        Tensor { double_data: vec![0.1, 1e300], ..tensor("b", DType::F64, &[2]) },
        Tensor { uint64_data: vec![u64::MAX, 1], ..tensor("c", DType::U64, &[2]) },
        integers("d", &[i64::MIN, i64::MAX]),
        narrow("e", DType::I8, vec![-128, 127]),
        narrow("f", DType::F16, vec![0x3c00, 0xc000]),
        narrow("g", DType::Bool, vec![0, 1]),
        tensor("empty", DType::I32, &[0, 3]),
    ];
    let mut all = graph(&[], Vec::new(), &["a", "b", "c", "d", "e", "f", "g", "empty", "sparse", "a"], tensors);
    let (values, indices) = (Some(ramp("sparse", &[3])), Some(integers("", &[0, 5, 19])));
    all.sparse_initializer.push(SparseTensor { values, indices, dims: vec![4, 5] });
    saved(&model(all)).with_model(
        "let out = m.main()
        assert(all(out.a == [0.1, -inf]) and all(out.b == [0.1, 1e300]) and all(out.c == [18446744073709551615, 1]))
        assert(out.d[0] + out.d[1] == -1 and all(out.e == [-128, 127]) and all(out.f == [1, -2]))
        assert(out.g[1] and not out.g[0] and all(shape(out.empty) == [0, 3]))
        assert(out.sparse[1, 0] == 1 and out.sparse[3, 4] == 2 and sum(out.sparse) == 3)",
    );
}

#[test]
fn a_model_loads_all_its_weights_at_once_however_many_they_are() {
    let count = cg_source::limits::TYPE_NODES + 1;
    let tensors = (0..count).map(|index| ramp(&format!("w{index}"), &[65])).collect();
    let sandbox = saved(&model(graph(&[], Vec::new(), &[&format!("w{}", count - 1)], tensors)));
    assert_eq!(cg_driver::read_source(&sandbox.path("m.onnx")).unwrap().text.matches("load(").count(), 1);
    sandbox.with_model("assert(m.main()[64] == 64)");
}

fn with_external_data(location: &str, offset: &str) -> Sandbox {
    let entry = |(key, value): (&str, &str)| Entry { key: key.into(), value: value.into() };
    let external_data = [("location", location), ("offset", offset)].map(entry).to_vec();
    let w = Tensor { external_data, data_location: DataLocation::External.into(), ..tensor("w", DType::F32, &[20]) };
    let sandbox = Sandbox::new();
    sandbox.write("own/m.onnx", model(graph(&[], Vec::new(), &["w"], vec![w])).encode_to_vec());
    ["own/data/w.bin", "secret.bin"]
        .into_iter()
        .for_each(|name| sandbox.write(name, ramp("", &[21]).raw_data.unwrap()));
    sandbox
}

#[test]
fn external_data_comes_only_from_under_the_models_folder() {
    assert!(with_external_data("data/w.bin", "4").cg(&["run", "own/m.onnx"]).output().contains("20.0"));
    for (location, offset, reason) in [
        ("data/w.bin", "8", "cut short"),
        ("data/w.bin", "18446744073709551615", "cut short"),
        ("data/w.bin", "-1", "offset"),
        ("none.bin", "0", "no such file"),
        ("data", "0", "folder"),
        ("../secret.bin", "0", "outside"),
        ("/secret.bin", "0", "outside"),
    ] {
        with_external_data(location, offset).cg(&["check", "own/m.onnx"]).fails(1, &["`w`", reason]);
    }
}

#[cfg(unix)]
#[test]
fn a_link_leads_out_only_to_where_the_model_does() {
    let sandbox = with_external_data("link.bin", "0");
    std::os::unix::fs::symlink("../secret.bin", sandbox.path("own/link.bin")).unwrap();
    sandbox.cg(&["check", "own/m.onnx"]).fails(1, &["outside"]);
    std::fs::rename(sandbox.path("own/m.onnx"), sandbox.path("blob")).unwrap();
    std::os::unix::fs::symlink("../blob", sandbox.path("own/m.onnx")).unwrap();
    sandbox.cg(&["run", "own/m.onnx"]).output();
}

#[cfg(unix)]
#[test]
fn a_model_in_a_hub_cache_reads_the_caches_blobs_and_nothing_else() {
    let sandbox = with_external_data("w.bin", "4");
    let link = |link: &str, target: &str| {
        sandbox.write(link, "");
        std::fs::remove_file(sandbox.path(link)).unwrap();
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    };
    for (name, file, hash) in [("m.onnx", "own/m.onnx", "aa"), ("w.bin", "own/data/w.bin", "bb")] {
        let (shared, own) = (format!("hub/blobs/{hash}/{hash}"), format!("hub/models--a--b/blobs/{hash}"));
        sandbox.write(&shared, std::fs::read(sandbox.path(file)).unwrap());
        link(&own, &shared);
        link(&format!("hub/models--a--b/snapshots/1/onnx/{name}"), &own);
    }
    let model = "hub/models--a--b/snapshots/1/onnx/m.onnx";
    assert!(sandbox.cg(&["run", model]).output().contains("20.0"));
    std::fs::remove_file(sandbox.path("hub/models--a--b/blobs/bb")).unwrap();
    link("hub/models--a--b/blobs/bb", "secret.bin");
    sandbox.cg(&["check", model]).fails(1, &["outside"]);
}

#[test]
fn large_tensors_are_left_in_the_file_until_they_are_loaded() {
    let w = ramp("w", &[2000]);
    let whole = model(graph(&[], Vec::new(), &["w"], vec![ramp("unused", &[3000]), w.clone()])).encode_to_vec();
    let sandbox = Sandbox::new();
    sandbox.write("m.onnx", &whole);
    let outline = cg_formats::read_model(&sandbox.path("m.onnx"), cg_formats::Weights::Unread).unwrap();
    let constants = outline.values.iter().flat_map(|value| &value.constant);
    assert_eq!(constants.filter(|constant| constant.tensor.unread().is_some()).count(), 2);
    let loaded = cg_formats::TensorFile::open(&sandbox.path("m.onnx")).unwrap().named("w").unwrap();
    assert!(*loaded.to_le_bytes().unwrap() == *w.raw_data.unwrap());
    for length in (0..whole.len()).step_by(97) {
        sandbox.write("m.onnx", &whole[..length]);
        assert!(cg_formats::read_header(&sandbox.path("m.onnx")).is_err(), "cut to {length}");
    }
}

#[test]
fn a_malformed_model_is_called_what_it_is() {
    let with = |nodes, tensors| model(graph(&["x f32 1"], nodes, &["y"], tensors)).encode_to_vec();
    let whole = dense().encode_to_vec();
    for (bytes, reason) in [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS"),
        (Model::default().encode_to_vec(), "empty"),
        (with(vec![node("y = Add x z", [])], Vec::new()), "node `y_node` (Add): nothing makes its input `z`"),
        (with(vec![node("y = Neg z", []), node("z = Neg y", [])], Vec::new()), "depends on itself"),
        (with(vec![node("y = Neg x", []), node("y = Neg x", [])], Vec::new()), "defined twice"),
        (with(Vec::new(), Vec::new()), "nothing makes the output `y`"),
        (with(Vec::new(), vec![tensor("y", DType::F32, &[1 << 40])]), "calls for 4398046511104 bytes, and it has 0"),
        (with(Vec::new(), vec![tensor("y", DType::F32, &[-1])]), "no tensor could have"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.onnx", bytes);
        sandbox.cg(&["check", "m.onnx"]).fails(1, &["m.onnx", reason]);
    }
}

#[test]
fn every_cut_is_refused_and_no_changed_byte_gives_bad_syntax() {
    let whole = dense().encode_to_vec();
    for at in 0..whole.len() {
        assert!(cg_onnx::source(whole[..at].to_vec().into(), "m.onnx").is_err(), "cut at {at}");
        for byte in [0, 1, b'\n', b'`', 0x7f, 0xff] {
            let changed = [&whole[..at], &[byte], &whole[at + 1..]].concat();
            let source = cg_onnx::source(changed.into(), "m.onnx").unwrap_or_default();
            assert!(cg_syntax::format(&source).is_some(), "{source}");
        }
    }
}
