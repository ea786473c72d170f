//! The programs. The daemon's table of hooks says where each is attached.

mod syscalls;
mod tasks;
mod vfs;
