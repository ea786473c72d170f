//! The `iolens` that goes into the packages: `cargo xtask package` links it against an old glibc.
//!
//! It is an example because cargo builds those with the features that tests have. So packaging
//! takes the very library that was tested, and compiles nothing again.

include!("../src/main.rs");
