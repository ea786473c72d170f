//! Handing out cells. When they run short, a call first loses its origin and then its mount, but
//! it is always counted.

use aya_ebpf::bindings::BPF_NOEXIST;
use profiler_common::layout::{CellKey, Token, token};

use crate::{
    kernel::cpu,
    maps::{CELL_INDEX, CELLS, FREE_CELLS, add, add32, at, constant, control, value},
};

const NONE: u32 = u32::MAX;

/// This CPU's cell for the operation.
#[inline(always)]
pub fn find(origin: Token, mount: Token, op: u32, account: u32) -> u32 {
    // An eighth of the cells is kept back, so that mounts' totals stay right when origins overflow.
    let own = find_or_take_cell(origin, mount, op, account, constant!(cells) / 8);
    if own != NONE {
        return own;
    }
    let shared = find_or_take_cell(token::OVERFLOW, mount, op, 0, 0);
    if shared != NONE { shared } else { op }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn find_or_take_cell(
    origin: Token,
    mount: Token,
    op: u32,
    account: u32,
    reserve: u32,
) -> u32 {
    let key = CellKey { origin, mount, cpu: cpu(), op };
    value(CELL_INDEX.get_ptr_mut(key))
        .map(|index| *index)
        .or_else(|| take(&key, account, reserve))
        .unwrap_or(NONE)
}

#[inline(always)]
fn take(key: &CellKey, account: u32, reserve: u32) -> Option<u32> {
    let control = control()?;
    let free = u64::from(constant!(cells) - reserve).checked_sub(control.cells.all)?;
    let held = at(&mut control.cells.by_account, account as usize);
    // A user may hold no more cells than are still free, so some are always left for the next.
    if account != 0 && *held >= free {
        return None;
    }
    let index = FREE_CELLS.pop().ok()??;
    let cell = value(CELLS.get_ptr_mut(index))?;
    add(held, 1);
    add(&mut control.cells.all, 1);
    cell.key = *key;
    cell.account = account;
    add32(&mut cell.taken, 1);
    // If another task on this CPU was faster, both cells count, and the daemon frees this one once it is idle.
    let _ = CELL_INDEX.insert(key, index, BPF_NOEXIST.into());
    Some(index)
}
