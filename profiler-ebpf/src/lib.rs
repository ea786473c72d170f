//! The kernel programs of iolens. Hooks feed one record path, which counts in maps.
//!
//! A call whose thread and route are cached touches three arrays and no hash table. All else is in
//! `extern "C"` functions that take and return only numbers: the verifier checks such a function
//! once per program, however often it is called, which keeps loading fast.

#![cfg(target_arch = "bpf")]
#![no_std]
#![feature(asm_experimental_arch)]

mod announce;
mod cache;
mod cell;
mod cgroup;
mod container;
mod draft;
mod errands;
mod file;
mod hooks;
mod kernel;
mod mapped;
mod maps;
mod mount;
mod origin;
mod processes;
mod record;
mod request;
mod route;
mod runs;
mod tally;
mod thread;
mod walk;

/// The kernel keeps the helpers that read its memory for programs under the GPL.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier rejects a program that can reach this loop.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
