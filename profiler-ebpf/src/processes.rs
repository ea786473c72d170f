//! Telling the daemon of the processes of jobs, containers and runs: what each runs, its rank, and what
//! it uses. The daemon keeps all of that. The kernel knows only whether it has told of a process.

use aya_ebpf::{
    helpers::generated::{bpf_probe_read_user, bpf_probe_read_user_str},
    macros::map,
    maps::Array,
};
use profiler_common::{
    Field,
    events::{
        ARGUMENT_BYTES, COMPONENT_BYTES, Header, JOB_VARIABLES, PATH_BYTES, Process,
        RANK_VARIABLES, Resources, WORLD_SIZE, kind,
    },
    layout::{Token, account_of},
};

use crate::{
    announce::room_after,
    draft::{draft, post, post_draft, ring_has_room},
    kernel::{Address, Pointer, current_user, now_ns, offset, unaligned_word},
    maps::{add, constant, control, fresh, value, within},
    runs::{self, process_id},
};

/// `PID_MAX_LIMIT`.
const IDS: u32 = 1 << 22;

/// A bit for each process id, so that no user can use up the room. Only a process's first thread
/// changes its bit, and its maker before it runs, so adding to the word is as good as setting it.
#[map]
static TOLD: Array<u64> = Array::with_max_entries(IDS / 64, 0);

/// As for the least of tallies, whose calls would have no program otherwise.
const SHARE: u64 = 8;

#[inline(always)]
pub fn is_told(id: u32) -> bool {
    value(TOLD.get_ptr_mut(id / 64)).is_some_and(|word| *word >> (id % 64) & 1 != 0)
}

#[inline(always)]
pub fn set_told(id: u32, is_told: bool) {
    if let Some(word) = value(TOLD.get_ptr_mut(id / 64)) {
        let change = u64::from(is_told).wrapping_sub(fresh(word) >> (id % 64) & 1);
        if change != 0 {
            add(word, change << (id % 64));
        }
    }
}

#[inline(always)]
fn describe(task: Address, header: Header, pid: u32, number: u32) -> Process {
    Process {
        header,
        cpu_ns: task.get(Field::TaskRuntime),
        start_ns: task.follow(Field::TaskLeader).get(Field::TaskStart),
        id: task.get(Field::TaskTgid),
        tid: task.get(Field::TaskTid),
        pid,
        number,
    }
}

/// Returns 1 if there was room.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn tell_of_process(
    task: u64,
    kind: u32,
    token: Token,
    pid: u32,
    number: u32,
) -> u64 {
    let task = Address(task);
    let uid = task.follow(Field::TaskCred).get(Field::CredUid);
    let mut record =
        Report(describe(task, Header { token, kind, uid }, pid, number), resources(task));
    // A program can make any number of these, and they are the least loss.
    let share = if kind == kind::HOLDING { 1 } else { SHARE };
    u64::from(
        ring_has_room(account_of(uid), share) && post(&mut record, size_of::<Report>() as u64, uid),
    )
}

#[repr(C)]
struct Report(Process, Resources);

/// Zero if the kernel has no such member, or while a counter's parts on the CPUs leave it below that.
#[inline(always)]
fn count(of: Address, field: Field) -> u64 {
    if offset(field) == 0 || of == Address::NULL { 0 } else { of.get::<i64>(field).max(0) as u64 }
}

#[inline(always)]
fn resources(task: Address) -> Resources {
    let (memory, page) = (task.follow(Field::TaskMemory), u64::from(constant!(page_bytes)));
    Resources {
        time_ns: now_ns(),
        private_bytes: count(memory, Field::MemoryPrivatePages) * page,
        shared_bytes: count(memory, Field::MemorySharedPages) * page,
        fetched_bytes: count(task, Field::TaskFetched),
        major_faults: count(task, Field::TaskMajorFaults),
    }
}

/// The current process may be about to give up memory, or with `all` to end. The kernel's own peak
/// includes mapped files, so it only tells when there is news: the kernel raises it just after this.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn note_release(all: u32) -> u64 {
    let task = Address::current_task();
    if !is_told(task.get(Field::TaskTgid)) {
        return 0;
    }
    let pages = |field| count(task.follow(Field::TaskMemory), field);
    let resident = || {
        pages(Field::MemoryFilePages)
            + pages(Field::MemoryPrivatePages)
            + pages(Field::MemorySharedPages)
    };
    if all != 0 || resident() > pages(Field::MemoryMostPages) {
        tell_of_process(task.0, kind::HOLDING, 0, 0, 0);
    }
    0
}

/// The current task has made a process.
#[inline(always)]
pub fn note_fork(child: Address) {
    let maker = Address::current_task().get(Field::TaskTgid);
    let is_told = is_told(maker)
        && is_heard(tell_of_process(child.0, kind::FORKED, 0, process_id(child.0), maker));
    set_told(child.get(Field::TaskTgid), is_told);
}

/// A thread is ending, or is about to be freed.
#[inline(always)]
pub fn note_end(task: Address, kind: u32) {
    if is_told(task.get(Field::TaskTgid)) {
        let left = task.follow(Field::TaskSignals).get(Field::SignalsLive);
        let outcome = tell_of_process(task.0, kind, 0, 0, left);
        if kind == kind::ENDED {
            is_heard(outcome);
        }
    }
}

/// A run has no cgroup to make up for CPU time that was not told, so its record must say so.
#[inline(always)]
fn is_heard(outcome: u64) -> bool {
    if outcome == 0
        && runs::current() != 0
        && let Some(control) = control()
    {
        add(&mut control.unfollowed, 1);
    }
    outcome != 0
}

/// The current thread has an origin with tallies that it did not have before. Returns whether the
/// daemon knows its process. If not, the thread will be asked again once the ring has room.
#[inline(always)]
pub fn note_origin(origin: Token) -> bool {
    let task = Address::current_task();
    let is_known = match is_told(task.get(Field::TaskTgid)) {
        true if task.follow(Field::TaskLeader) != task => true,
        true => tell_of_process(task.0, kind::MOVED, origin, 0, 0) != 0,
        false => tell_of_program(origin) != 0,
    };
    if !is_known && let Some(control) = control() {
        add(&mut control.unannounced, 1);
    }
    is_known
}

/// Sends what the current process runs, and returns 1 if there was room.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn tell_of_program(origin: Token) -> u64 {
    let (task, uid) = (Address::current_task(), current_user());
    let tid: u32 = task.get(Field::TaskTid);
    let is_sent = ring_has_room(account_of(uid), SHARE)
        && draft_program(origin, uid) != 0
        && post_draft(tid, uid) != 0;
    if tid == task.get(Field::TaskTgid) {
        set_told(tid, is_sent);
    }
    is_sent.into()
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn draft_program(token: Token, uid: u32) -> u64 {
    let Some(draft) = draft() else { return 0 };
    let task = Address::current_task();
    let memory = task.follow(Field::TaskMemory);
    let start: u64 = memory.get(Field::MemoryArguments);
    let length = memory.get::<u64>(Field::MemoryArgumentsEnd).wrapping_sub(start);
    let length = within::<ARGUMENT_BYTES>((length as usize).min(ARGUMENT_BYTES - 1)) as u32;
    draft.writer = task.get(Field::TaskTid);
    // SAFETY: the text has room. A page that is swapped out gives zeros; the helper never waits.
    unsafe { bpf_probe_read_user(draft.text.as_mut_ptr().cast(), length, start as _) };
    draft.length = length;
    let header = Header { token, kind: kind::STARTED, uid };
    draft.head.process = describe(task, header, process_id(task.0), length);
    draft.cursor = memory.get(Field::MemoryEnvironment);
    draft.end = memory.get(Field::MemoryEnvironmentEnd);
    draft.is_midway = 0;
    // Up to 4,096 variables, or pieces of long ones.
    (0..64).all(|_| pick_variables() != 0);
    1
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pick_variables() -> u64 {
    (0..64).all(|_| pick_variable() != 0).into()
}

/// Adds the next variable to the draft if it may give a rank or tell of the job. Returns 0 after the last.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pick_variable() -> u64 {
    /// More than any of their names with a number.
    const LONGEST: i64 = 40;
    /// The rest is kept for the ranks.
    const ROOM_FOR_JOB: u32 = PATH_BYTES as u32 - 160;
    let Some(draft) = draft().filter(|draft| draft.cursor < draft.end) else { return 0 };
    let Some(room) = room_after(&mut draft.text, &draft.length) else { return 0 };
    // SAFETY: the helper writes at most so many bytes, with a NUL that it counts.
    let length = unsafe {
        bpf_probe_read_user_str(room.as_mut_ptr().cast(), COMPONENT_BYTES as u32, draft.cursor as _)
    };
    if length <= 0 {
        return 0;
    }
    let start = unaligned_word(room.as_ptr());
    if draft.is_midway == 0
        && (length <= LONGEST && may_give_rank(start)
            || tells_of_job(start, room.as_ptr()) && draft.length + length as u32 <= ROOM_FOR_JOB)
    {
        draft.length += length as u32;
    }
    draft.is_midway = u64::from(length == COMPONENT_BYTES as i64);
    draft.cursor += length as u64 - draft.is_midway;
    1
}

/// Eight bytes of a name from this place on, and which of them it has.
const fn word_and_mask(name: &str, from: usize) -> (u64, u64) {
    let (mut word, mut mask, mut at) = (0, 0, 0);
    while at < 8 && from + at < name.len() {
        word |= (name.as_bytes()[from + at] as u64) << (8 * at);
        mask |= 0xff << (8 * at);
        at += 1;
    }
    (word, mask)
}

/// `start` is the first eight bytes of `text`.
#[inline(always)]
fn tells_of_job(start: u64, text: *const u8) -> bool {
    const NAMES: [[(u64, u64); 3]; JOB_VARIABLES.len()] = {
        let (mut names, mut at) = ([[(0, 0); 3]; _], 0);
        while at < JOB_VARIABLES.len() {
            let name = JOB_VARIABLES[at];
            names[at] = [word_and_mask(name, 0), word_and_mask(name, 8), word_and_mask(name, 16)];
            at += 1;
        }
        names
    };
    // Most variables are no scheduler's.
    if !NAMES.iter().any(|name| start as u32 == name[0].0 as u32) {
        return false;
    }
    let (second, third) =
        (unaligned_word(text.wrapping_add(8)), unaligned_word(text.wrapping_add(16)));
    NAMES.iter().any(|[a, b, c]| start == a.0 && second & b.1 == b.0 && third & c.1 == c.0)
}

/// Judges a variable by its first eight bytes.
#[inline(always)]
fn may_give_rank(start: u64) -> bool {
    const STARTS: [(u64, u64); RANK_VARIABLES.len() + 1] = {
        let (mut starts, mut at) = ([word_and_mask(WORLD_SIZE, 0); _], 0);
        while at < RANK_VARIABLES.len() {
            starts[at] = word_and_mask(RANK_VARIABLES[at], 0);
            at += 1;
        }
        starts
    };
    STARTS.iter().any(|&(word, mask)| start & mask == word)
}
