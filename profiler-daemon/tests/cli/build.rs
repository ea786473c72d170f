//! The build script: what it says of missing tools, and the probes for arm64.

use std::{fs, path::Path, process::Command};

use aya_obj::Object;

#[expect(dead_code, reason = "only cargo calls its main")]
#[path = "../../build.rs"]
mod script;

#[test]
fn a_missing_tool_is_named_with_its_remedy() {
    // `true` stands for a linker that works, and for a rustc whose sysroot is empty.
    let lack = |linker| script::check_tools(linker, "true").unwrap_err();
    assert!(lack("/no/such/bpf-linker").contains("`cargo install bpf-linker"));
    assert!(lack("true").contains("`rustup component add rust-src`"));
}

#[test]
fn the_probes_compile_for_arm64() {
    // A copy of the real build, whose `core` is compiled already.
    let folder = tempfile::tempdir().unwrap();
    let built = Path::new(env!("OUT_DIR")).join("probes/.");
    assert!(Command::new("cp").arg("-a").arg(built).arg(folder.path()).status().unwrap().success());

    let arm64 = script::compile(env!("CARGO"), "aarch64", "", folder.path()).unwrap();

    let [arm64, own] = [&*arm64, env!("IOLENS_TYPED_PROBES").as_ref()].map(|object| {
        let object = Object::parse(&fs::read(object).unwrap()).unwrap();
        let mut programs = Vec::from_iter(object.programs.into_keys());
        programs.sort();
        programs
    });
    assert_eq!(arm64, own);
}
