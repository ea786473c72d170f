//! The programs. The daemon's table of hooks says where each is attached, and checks the number of
//! a function's parameters against BTF, since an exit program finds the result after them.
//!
//! Where the kernel preempts its own code, a program has a twin that cannot be skipped: `kprobe_NAME`
//! for one on a function, and `event_NAME` for one on a tracepoint. Both may run, so one that ends a
//! call must do nothing the second time.

mod aio;
mod closes;
mod faults;
mod lookups;
mod paths;
mod relays;
mod signals;
mod sites;
mod syscalls;
mod tasks;
mod uring;
mod uring_calls;
mod vfs;
