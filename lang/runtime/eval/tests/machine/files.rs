//! Values to and from files.

use std::sync::Arc;

use cg_eval::{Value, load, load_named, save};
use cg_kernels::Tensor;
use cg_source::{Code, ItemId};
use cg_types::{Dim, Shape, Storage, Type, Var, VarKind};

fn vector(elements: &[f32]) -> Value {
    Tensor::from_slice(&[elements.len()], elements).unwrap().into()
}

fn size(name: Option<&str>) -> Dim {
    Dim::var(Var { name: name.map(Into::into), owner: cg_types::Owner::Item(ItemId(0)), index: 0, kind: VarKind::Size })
}

fn vector_type(length: Dim) -> Type {
    Type::tensor(Storage::F32, Shape::of([length]))
}

#[test]
fn a_lone_tensor_is_the_result_or_the_only_one() {
    let folder = tempfile::tempdir().unwrap();
    let (value, ty) = (vector(&[1.0, 2.0]), vector_type(2.into()));
    for name in ["a.npy", "a.npz", "a.safetensors"] {
        let path = folder.path().join(name);
        save(&path, &value, &ty).unwrap();
        assert_eq!(format!("{:?}", load(&path, &ty).unwrap()), format!("{value:?}"));
        assert!(load_named(&path, "result", &ty).is_ok());
    }
    let path = folder.path().join("only.npz");
    save(&path, &Value::from_iter([value]), &Type::tuple([ty.clone()])).unwrap();
    assert!(load(&path, &ty).is_ok() && load_named(&path, "0", &ty).is_ok());
    assert_eq!(load_named(&path, "x", &ty).unwrap_err().code, Code::CheckpointMismatch);
}

#[test]
fn a_file_is_held_against_the_type() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list.safetensors");
    let list = |element: Type, length: Dim| Type::List(Arc::new(element), length);
    let ragged = list(vector_type(size(None)), size(None));
    save(&path, &Value::from_iter([vector(&[1.0]), vector(&[2.0, 3.0])]), &ragged).unwrap();
    assert_eq!(load(&path, &ragged).unwrap().as_parts().unwrap().len(), 2);

    for (ty, complaint) in [
        (list(vector_type(1.into()), 2.into()), "is `f32[2]`, but `f32[1]` was expected"),
        (list(vector_type(size(Some("N"))), 2.into()), "where `N` is 1"),
        (list(vector_type(size(None)), 3.into()), "has no tensor `2`"),
        (list(Type::scalar(Storage::F32), 2.into()), "is `f32[1]`, but `f32` was expected"),
        (list(Type::tensor(Storage::I64, Shape::fixed(&[1])), 1.into()), "but `i64[1]` was expected"),
    ] {
        let failure = load(&path, &ty).unwrap_err();
        assert!(failure.code == Code::CheckpointMismatch && failure.message.contains(complaint), "{failure}");
    }
}
