//! The probes that a site adds, on a kernel function or a library's. Linux 5.10 cannot tell a
//! program where it is attached, so each probe's number has programs of its own.

use aya_ebpf::{
    macros::{fentry, fexit, kprobe, kretprobe, map, uprobe, uretprobe},
    maps::LruHashMap,
    programs::{FEntryContext, FExitContext, ProbeContext, RetProbeContext},
};
use profiler_common::{Field, Op};

use crate::{
    kernel::{Address, Pointer, Typed, keep_own_stack, now_ns},
    maps::{add, at, control, value},
    record, route, thread,
};

/// When a thread's calls of one function began. Past this depth of recursion calls are still
/// counted, but the outer ones seem shorter. One that is left by `longjmp` does no harm.
#[derive(Clone, Copy)]
#[repr(C)]
struct Starts {
    depth: u64,
    ns: [u64; 16],
}

/// By thread id and the probe's number. The daemon sizes it.
#[map]
static SITE_CALLS: LruHashMap<u64, Starts> = LruHashMap::with_max_entries(1, 0);

#[inline(always)]
fn key(site: u32) -> u64 {
    u64::from(Address::current_task().get::<u32>(Field::TaskTid)) << 32 | u64::from(site)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_site_call(site: u32) -> u32 {
    let key = key(site);
    if SITE_CALLS.get_ptr(key).is_none() {
        // If this fails, the call's end counts it as lost.
        let _ = SITE_CALLS.insert(key, Starts { depth: 0, ns: [0; _] }, 0);
    }
    if let Some(starts) = value(SITE_CALLS.get_ptr_mut(key)) {
        *at(&mut starts.ns, starts.depth as usize) = now_ns();
        starts.depth += 1;
    }
    0
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn end_site_call(site: u32) -> u32 {
    end(site, now_ns());
    0
}

#[inline(always)]
fn end(site: u32, now: u64) -> Option<()> {
    let start_ns =
        value(SITE_CALLS.get_ptr_mut(key(site))).filter(|starts| starts.depth != 0).map(|starts| {
            starts.depth -= 1;
            *at(&mut starts.ns, starts.depth as usize)
        });
    let thread = thread::watched(Typed::current_task())?;
    let Some(start_ns) = start_ns else {
        add(&mut control()?.lost_site_calls, 1);
        return None;
    };
    let op = Op::COUNT as u32 + site;
    let cell = route::without_mount(thread, op)?;
    let call = record::new_call(cell, Op::COUNT as u8);
    record::count(&call, now.wrapping_sub(start_ns).max(1), 0, 0)
}

macro_rules! site_programs {
    ($($site:literal)+) => {$(pastey::paste! {
        #[fentry]
        fn [<site_fentry_ $site>](_: FEntryContext) {
            begin_site_call($site);
        }

        #[fexit]
        fn [<site_fexit_ $site>](_: FExitContext) {
            end_site_call($site);
        }

        #[kprobe]
        fn [<site_kprobe_ $site>](_: ProbeContext) {
            begin_site_call($site);
        }

        #[kretprobe]
        fn [<site_kretprobe_ $site>](_: RetProbeContext) {
            end_site_call($site);
        }

        #[uprobe]
        fn [<site_uprobe_ $site>](_: ProbeContext) {
            keep_own_stack();
            begin_site_call($site);
        }

        #[uretprobe]
        fn [<site_uretprobe_ $site>](_: RetProbeContext) {
            keep_own_stack();
            end_site_call($site);
        }
    })+
    const _: () = assert!([$($site),+].len() == profiler_common::layout::MAX_SITES);
    };
}

site_programs!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
