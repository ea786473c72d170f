//! The programs. The daemon's table of hooks says where each is attached, and checks the number of
//! a function's parameters against BTF, since an exit program finds the result after them.

mod aio;
mod faults;
mod lookups;
mod relays;
mod sites;
mod syscalls;
mod tasks;
mod uring;
mod vfs;
