//! Numbers that stand in the probes' instructions for what only the running kernel can tell. The
//! daemon fills them in before loading, which costs a call less than reading a constant does.

use crate::Field;

/// The offset of a load. No stack or map has such a one.
pub const fn offset(field: Field) -> i16 {
    -0x7000 + 8 * field as i16
}

/// The helper that stands for `bpf_rdonly_cast`. That makes a typed pointer of a number, and is compiled to a move.
pub const CAST: i32 = 0x7fca_5700;

/// The types to which the probes cast, by a number that is moved into a register.
pub const WORD: i32 = CAST + 1;
pub const FILE_HOLDER: i32 = CAST + 2;

/// The first begins with a 64-bit integer, and the second with a pointer to a file.
pub const TYPES: [(i32, &str); 2] = [(WORD, "timespec64"), (FILE_HOLDER, "kiocb")];
