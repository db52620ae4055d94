//! Round trips, files as other programs write them, and files that are not what they claim.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use cg_tensor::Tensor;
use cg_types::{DType, Header};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{Contents, TensorFile, read_header, save};

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn round_trip(&self, name: &str, tensor: &Tensor) -> Result<Tensor, crate::Error> {
        if name.ends_with(".npy") {
            save(&self.path(name), &Contents::from_iter([(String::new(), tensor.clone())]))?;
            return TensorFile::open(&self.path(name))?.single();
        }
        save(&self.path(name), &Contents::from_iter([("a.0.é".into(), tensor.clone())]))?;
        TensorFile::open(&self.path(name))?.named("a.0.é")
    }
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

fn zipped(name: &str, method: CompressionMethod, bytes: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
    archive.write_all(bytes).unwrap();
    archive.finish().unwrap().into_inner()
}

fn safetensors(table: &str, data: &[u8]) -> Vec<u8> {
    [&(table.len() as u64).to_le_bytes()[..], table.as_bytes(), data].concat()
}

#[test]
fn every_format_keeps_every_type_that_it_can_hold() {
    let folder = Folder::new();
    for (name, lacking) in [("t.npy", DType::BF16), ("t.npz", DType::BF16), ("t.safetensors", DType::C128)] {
        for (dtype, shape) in DType::ALL.into_iter().flat_map(|it| [&[][..], &[0, 3], &[5, 7]].map(|shape| (it, shape)))
        {
            let bytes: Vec<_> =
                (0..shape.iter().product::<usize>() * dtype.size()).map(|at| (at % 251) as u8).collect();
            let tensor = Tensor::from_le_bytes(dtype, shape, &bytes).unwrap().transposed();
            match folder.round_trip(name, &tensor) {
                Ok(back) => assert_eq!(
                    (back.dtype(), back.shape(), back.to_le_bytes()),
                    (dtype, tensor.shape(), tensor.to_le_bytes())
                ),
                Err(error) => assert!(dtype == lacking && error.reason.contains(dtype.name()), "{error}"),
            }
        }
    }
}

#[test]
fn fortran_order_and_big_endian_read_as_any_other() {
    let folder = Folder::new();
    let columns: Vec<_> = [1i32, 4, 2, 5, 3, 6].iter().flat_map(|it| it.to_be_bytes()).collect();
    let bytes = npy("'>i4'", "True", "(2, 3)", &columns);
    let plain = TensorFile::open(&folder.file("a.npy", &bytes)).unwrap().single();
    let packed =
        TensorFile::open(&folder.file("a.npz", &zipped("x.npy", CompressionMethod::Deflated, &bytes))).unwrap();
    for tensor in [plain.unwrap(), packed.named("x").unwrap()] {
        assert_eq!((tensor.shape(), tensor.to_vec::<i32>()), (&[2, 3][..], vec![1, 2, 3, 4, 5, 6]));
    }
}

#[test]
fn each_bad_file_is_called_what_it_is() {
    let folder = Folder::new();
    let small = npy("'|u1'", "False", "(2,)", &[1, 2]);
    let table = r#"{"x":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}}"#;
    let cases: [(&str, &[u8], &str); 15] = [
        ("a.npy", &small[..small.len() - 1], "cut short"),
        ("a.npy", &npy("'<f4'", "False", "(1000000, 1000000)", &[]), "calls for 4000000000"),
        ("a.npy", &npy("'<f4'", "False", "(4294967296, 4294967296)", &[]), "no file could hold"),
        ("a.npy", &npy("'<f4'", "False", "(-1,)", &[]), "no valid `shape`"),
        ("a.npy", &npy(&"[(".repeat(900), "False", "()", &[]), "not a Python dictionary"),
        ("a.npy", b"", "empty"),
        ("a.npz", &zipped("x.npy", CompressionMethod::Stored, &small)[..60], "cut short"),
        ("a.npz", &zipped("x.npy", CompressionMethod::Deflated, &[&small[..], &[0; 9999]].concat()), "past the"),
        ("a.npz", &small, "rename it to end in .npy"),
        ("a.safetensors", &safetensors(table, &[0; 3]), "cut short"),
        ("a.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.safetensors", b"<!DOCTYPE html>", "web page"),
        ("a.npz", &zipped("archive/data.pkl", CompressionMethod::Stored, b"."), "pickle"),
        ("a.npy", b"\x80\x04\x95 and so on", "pickle"),
        ("a.xlsx", b"1,2", "`.xlsx` is not a format"),
    ];
    for (name, bytes, expected) in cases {
        let error = read_header(&folder.file(name, bytes)).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(expected), "expected {expected:?} in: {error}");
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    let folder = Folder::new();
    for name in ["t.npy", "t.npz", "t.safetensors"] {
        folder.round_trip(name, &Tensor::from_slice(&[3], &[1.0f32, 2.0, 3.0]).unwrap()).unwrap();
        let whole = fs::read(folder.path(name)).unwrap();
        for length in 0..whole.len() {
            assert!(read_header(&folder.file(name, &whole[..length])).is_err(), "{name} cut to {length}");
        }
    }
}

#[test]
fn a_flipped_bit_in_an_npz_is_noticed() {
    let mut bytes = zipped("x.npy", CompressionMethod::Stored, &npy("'|u1'", "False", "(4,)", b"data"));
    let at = bytes.windows(4).position(|window| window == b"data").unwrap();
    bytes[at] ^= 1;
    let folder = Folder::new();
    let error = TensorFile::open(&folder.file("a.npz", &bytes)).and_then(|file| file.named("x")).unwrap_err();
    assert!(error.reason.contains("damaged"), "{error}");
}

#[test]
fn a_foreign_element_type_is_an_error_only_when_it_is_read() {
    let table = r#"{"odd":{"dtype":"F8_E5M2","shape":[1],"data_offsets":[0,1]},
        "x":{"dtype":"F32","shape":[9],"data_offsets":[1,37]}}"#;
    let folder = Folder::new();
    let data = [&[0][..], &1.5f32.to_le_bytes().repeat(9)].concat();
    let file = TensorFile::open(&folder.file("a.safetensors", &safetensors(table, &data))).unwrap();
    assert!(matches!(file.header(), Header::Named(all) if all["odd"].dtype == Err("F8_E5M2".into())));
    assert_eq!(file.named("x").unwrap().to_vec::<f32>(), [1.5; 9]);
    assert!(file.named("odd").unwrap_err().reason.contains("F8_E5M2"));
}

#[test]
fn a_loaded_tensor_outlasts_any_write_to_its_file() {
    let folder = Folder::new();
    let sevens = vec![7u8; 300_000];
    for name in ["t.npy", "t.npz", "t.safetensors"] {
        let loaded = folder.round_trip(name, &Tensor::from_slice(&[sevens.len()], &sevens).unwrap()).unwrap();
        for contents in [&[0; 400_000][..], &[]] {
            folder.file(name, contents);
            assert!(loaded.to_vec::<u8>() == sevens, "{name}");
        }
    }
}

#[test]
fn a_write_between_the_header_and_the_elements_is_an_error() {
    let folder = Folder::new();
    let file = TensorFile::open(&folder.file("a.npy", &npy("'|u1'", "False", "(2,)", &[1, 2]))).unwrap();
    folder.file("a.npy", &npy("'|u1'", "False", "(3,)", &[3, 4, 5]));
    assert!(file.single().unwrap_err().reason.contains("another program wrote to it"));
}

#[test]
fn headers_from_python_2_and_of_any_structured_array_are_read() {
    let folder = Folder::new();
    let old = TensorFile::open(&folder.file("a.npy", &npy("u'|u1'", "False", "(1L, 2L)", &[1, 2]))).unwrap();
    assert_eq!(old.single().unwrap().shape(), [1, 2]);
    let nested = format!("{}'<f4'{}", "[('a', ".repeat(500), ")]".repeat(500));
    let wide = format!("[{}]", "('feature', '<f4', (2L,)), ".repeat(1000));
    for fields in [&nested, &wide, r#"[("it's }, [", '<f4'), ('\':', '|O')]"#] {
        let header = read_header(&folder.file("a.npy", &npy(fields, "False", "(0,)", &[]))).unwrap();
        assert!(matches!(header, Header::Single(info) if info.dtype == Err("structured array".into())));
    }
}

#[cfg(unix)]
#[test]
fn a_save_goes_through_links_to_a_file_that_is_yet_to_be_made() {
    let folder = Folder::new();
    for (link, target) in [("a.npy", "b.npy"), ("b.npy", "c.npy"), ("loop.npy", "loop.npy")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    folder.round_trip("a.npy", &Tensor::scalar(1u8)).unwrap();
    assert!(folder.path("a.npy").is_symlink() && folder.path("b.npy").is_symlink() && folder.path("c.npy").is_file());
    assert!(folder.round_trip("loop.npy", &Tensor::scalar(1u8)).unwrap_err().reason.contains("back to itself"));
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.file("t.npz", b"old");
    let half = Tensor::from_le_bytes(DType::BF16, &[], &[0, 0]).unwrap();
    assert!(save(&path, &Contents::from_iter([("a".into(), Tensor::scalar(1u8)), ("b".into(), half)])).is_err());
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(folder.0.path()).unwrap().count()), (b"old".to_vec(), 1));
}

#[test]
fn a_saved_file_has_ordinary_permissions() {
    let folder = Folder::new();
    folder.round_trip("t.npy", &Tensor::scalar(1u8)).unwrap();
    let permissions = |path| fs::metadata(path).unwrap().permissions();
    assert_eq!(permissions(folder.path("t.npy")), permissions(folder.file("plain", b"")));
}
