//! Memrefs, vectors and `index` from Rust, and questions about types.

use cg_embed::{Program, TypeInfo, Value};

const SOURCE: &str = r#"
graph pick(table: mlir"memref<?xf32>", at: vector<index[2]>) -> memref<f32[2]> {
    to_memref(to_tensor(table)[to_tensor(at)])
}
"#;

#[test]
fn a_host_passes_and_reads_containers() {
    let program = Program::compile("pick.cg", SOURCE).unwrap();
    let table = Value::from([1.0f32, 2.0, 3.0]);
    let at = Value::from([2i64, 0]).into_index().and_then(Value::into_vector).unwrap();
    let picked = program.call("pick", &[("table", table.clone().into_memref().unwrap()), ("at", at.clone())]).unwrap();
    assert_eq!(picked.to_vec::<f32>().unwrap(), [3.0, 1.0]);

    assert!(program.check("pick", &[("table", picked.clone()), ("at", at.clone())]).is_ok());
    assert_eq!(program.check("pick", &[("table", table.clone()), ("at", at)]).unwrap_err().code(), "storage-mismatch");
    assert_eq!(table.into_index().unwrap_err().code(), "storage-mismatch");
    assert_eq!(picked.into_vector().unwrap_err().code(), "storage-mismatch");
}

#[test]
fn a_program_describes_its_ports() {
    let program = Program::compile("pick.cg", SOURCE).unwrap();
    assert_eq!(program.port_type("pick", "table").unwrap(), TypeInfo::parse("memref<f32[?]>").unwrap());
    assert_eq!(program.output_type("pick").unwrap().mlir(), Some("memref<2xf32>"));
    assert_eq!(program.port_type("pick", "other").unwrap_err().code(), "bad-arguments");
    assert_eq!(TypeInfo::parse(r#"mlir"vector<0xf32>""#).unwrap_err().code(), "invalid-type");
}
