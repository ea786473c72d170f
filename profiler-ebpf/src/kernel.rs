//! Reading kernel structures, at the offsets that the daemon found in BTF.

use core::{arch::asm, mem::MaybeUninit};

use aya_ebpf::{
    EbpfContext,
    helpers::generated as helper,
    programs::{ProbeContext, TracePointContext},
};
use profiler_common::{Field, blanks, hash};

use crate::maps::{constant, fresh, within};

#[inline(always)]
pub fn offset(field: Field) -> u64 {
    u64::from(constant!(offsets[field as usize]))
}

/// A pointer to a kernel structure. Reading through a bad one gives zero.
pub trait Pointer: Copy {
    fn get<T: Copy + Default>(self, field: Field) -> T;
    fn follow(self, field: Field) -> Self;
    /// The address as a number, by way of `scratch`, which must lie in a map.
    fn address(self, scratch: &mut u64) -> Address;
    /// The address, only to be stored or looked up.
    fn key(self) -> u64;
}

/// A pointer whose type the verifier knows, so that a read is a plain load. Before Linux 5.11 there
/// is none to the current task, so the build with the feature `untyped` reads all through a helper.
#[derive(Clone, Copy)]
pub struct Typed(pub *const u8);

impl Typed {
    #[inline(always)]
    pub fn current_task() -> Self {
        if cfg!(feature = "untyped") {
            return Self(Address::current_task().0 as _);
        }
        // SAFETY: the helper has no preconditions.
        Self(unsafe { helper::bpf_get_current_task_btf() }.cast())
    }
}

impl Pointer for Typed {
    #[inline(always)]
    fn get<T: Copy + Default>(self, field: Field) -> T {
        if cfg!(feature = "untyped") {
            return Address(self.key()).get(field);
        }
        // SAFETY: the verifier checks the access against BTF, and the kernel handles a fault.
        unsafe { self.0.wrapping_offset(blanks::offset(field).into()).cast::<T>().read_volatile() }
    }

    #[inline(always)]
    fn follow(self, field: Field) -> Self {
        Self(self.get(field))
    }

    #[inline(always)]
    fn address(self, scratch: &mut u64) -> Address {
        *scratch = self.0 as u64;
        Address(fresh(scratch))
    }

    #[inline(always)]
    fn key(self) -> u64 {
        self.0 as u64
    }
}

/// Any kernel address. Without the feature `casts` each read is a helper call, so the fast path avoids these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address(pub u64);

impl Address {
    pub const NULL: Self = Self(0);

    #[inline(always)]
    pub fn current_task() -> Self {
        // SAFETY: the helper has no preconditions.
        Self(unsafe { helper::bpf_get_current_task() })
    }

    /// As a pointer to one of `blanks::TYPES`. Only for the build with the feature `casts`.
    #[inline(always)]
    pub fn cast<const TYPE: i32>(self) -> Typed {
        let typed;
        // SAFETY: the call takes any number, and touches no memory.
        unsafe {
            asm!("r2 = {}", "call {}", const TYPE, const blanks::CAST, inout("r1") self.0 => _, out("r0") typed,
                out("r2") _, out("r3") _, out("r4") _, out("r5") _, options(nomem))
        };
        Typed(typed)
    }

    #[inline(always)]
    pub fn read<T: Copy + Default>(self) -> T {
        if cfg!(feature = "casts") && size_of::<T>() <= 8 {
            // SAFETY: the kernel handles a fault, and gives zero.
            return unsafe { self.cast::<{ blanks::WORD }>().0.cast::<T>().read_volatile() };
        }
        let mut value = T::default();
        // SAFETY: the helper writes only `value`, and zeroes it if the address is bad.
        unsafe {
            helper::bpf_probe_read_kernel(
                (&raw mut value).cast(),
                size_of::<T>() as u32,
                self.0 as _,
            )
        };
        value
    }

    #[inline(always)]
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The address of a member.
    #[inline(always)]
    pub fn member(self, field: Field) -> Self {
        self.plus(offset(field))
    }

    /// The structure of which this is the given member.
    #[inline(always)]
    pub fn container(self, field: Field) -> Self {
        Self(self.0.wrapping_sub(offset(field)))
    }

    /// Copies the text here, with its NUL, and returns its length with the NUL.
    #[inline(always)]
    pub fn copy_text<T>(self, buffer: &mut T) -> Option<u32> {
        let size = size_of::<T>() as u32;
        // SAFETY: the helper writes at most `size` bytes, and callers pass arrays of integers.
        let length = unsafe {
            helper::bpf_probe_read_kernel_str(core::ptr::from_mut(buffer).cast(), size, self.0 as _)
        };
        (length > 0).then_some(length as u32)
    }
}

impl Pointer for Address {
    #[inline(always)]
    fn get<T: Copy + Default>(self, field: Field) -> T {
        self.member(field).read()
    }

    #[inline(always)]
    fn follow(self, field: Field) -> Self {
        Self(self.get(field))
    }

    #[inline(always)]
    fn address(self, _: &mut u64) -> Address {
        self
    }

    #[inline(always)]
    fn key(self) -> u64 {
        self.0
    }
}

/// Those with which a task entered a system call.
pub trait Registers: Pointer {
    fn argument(self, index: u8) -> u64;

    #[inline(always)]
    fn number(self) -> usize {
        // The member is 32 bits wide on arm64.
        self.get::<u32>(Field::SyscallNumber) as usize
    }
}

impl Registers for Address {
    #[inline(always)]
    fn argument(self, index: u8) -> u64 {
        let index = Field::Argument0 as usize + within::<8>(index.into());
        self.plus(constant!(offsets[index]).into()).read()
    }
}

impl Registers for Typed {
    /// The verifier allows only a constant offset, so each has a branch.
    #[inline(always)]
    fn argument(self, index: u8) -> u64 {
        macro_rules! load {
            ($field:ident) => {{
                let value;
                // SAFETY: as in `get`. LLVM would make one load of them all, and add the offset before.
                unsafe {
                    asm!("{} = *(u64 *)({} - {})", out(reg) value, in(reg) self.0,
                        const -blanks::offset(Field::$field), options(readonly, nostack))
                };
                value
            }};
        }
        match index {
            _ if cfg!(feature = "untyped") => Address(self.key()).argument(index),
            0 => load!(Argument0),
            1 => load!(Argument1),
            2 => load!(Argument2),
            3 => load!(Argument3),
            _ => load!(Argument4),
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn hash_text(text: u64) -> u64 {
    // As `hash::cgroup_path` hashes a name, but piece by piece, since the deepest stack has no room for the whole.
    const { assert!(hash::NAME_BYTES == 8 * (7 + 7 + 2)) };
    let (mut hash, mut text) = (constant!(seed), Address(text));
    let mut buffer = MaybeUninit::<[u64; 8]>::uninit();
    for used in [7, 7, 2] {
        // SAFETY: every word is written. The writes are volatile so that they do not become a call of `memset`.
        let words = unsafe {
            (0..8).for_each(|at| buffer.as_mut_ptr().cast::<u64>().add(at).write_volatile(0));
            buffer.assume_init_mut()
        };
        if text != Address::NULL {
            let length = match words.first_chunk_mut::<2>() {
                Some(last) if used == 2 => text.copy_text(last),
                _ => text.copy_text(words),
            };
            let goes_on = length.is_some_and(|length| length as usize > 8 * used);
            text = if goes_on { text.plus(8 * used as u64) } else { Address::NULL };
        }
        hash = words[..used].iter().fold(hash, |hash, word| hash::mix(hash, fresh(word)));
        // SAFETY: it does nothing. It keeps LLVM from putting off the sums, and keeping every word until then.
        unsafe { asm!("{} += 0", inout(reg) hash, options(nostack)) };
    }
    hash
}

/// The user behind the current task. In a user namespace that is whoever made the outermost one,
/// since its owner can act under many ids. Those that root made are passed over: a scheduler runs
/// every user's tasks in one.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn current_user() -> u32 {
    const DEEPEST_NESTING: usize = 33;
    let cred = Address::current_task().follow(Field::TaskCred);
    let mut uid = cred.get(Field::CredUid);
    let mut namespace = cred.follow(Field::CredUserNs);
    for _ in 0..DEEPEST_NESTING {
        let parent = namespace.follow(Field::UserNsParent);
        if parent == Address::NULL {
            break;
        }
        // A choice without a branch, which the verifier would follow both ways in every turn.
        let owner: u32 = namespace.get(Field::UserNsOwner);
        let is_root = core::hint::black_box(u64::from(owner).wrapping_sub(1)) >> 32;
        uid = owner | uid & is_root as u32;
        namespace = parent;
    }
    uid
}

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { helper::bpf_ktime_get_ns() }
}

#[inline(always)]
pub fn cpu() -> u32 {
    // SAFETY: the helper has no preconditions.
    unsafe { helper::bpf_get_smp_processor_id() }
}

/// An argument of an fentry program's function, as a number rather than a typed pointer.
#[inline(always)]
pub fn plain_argument(context: *const core::ffi::c_void, index: u64) -> Address {
    Address(Address(context as u64).plus(8 * index).read())
}

#[inline(always)]
pub fn first_argument(context: &ProbeContext) -> Address {
    Address(context.arg(0).unwrap_or(0))
}

/// A word of an event, counted from the end of its header. The daemon checks that one's size.
#[inline(always)]
pub fn event_word(context: &TracePointContext, index: usize) -> u64 {
    // SAFETY: the kernel refuses to attach a program that reads past the event.
    unsafe { context.as_ptr().cast::<u64>().add(1 + index).read_volatile() }
}

/// Those with which the current task entered the kernel. This needs Linux 5.15, and only events,
/// which are for far later kernels, use it.
#[inline(always)]
pub fn current_registers() -> Address {
    // SAFETY: the helpers have no preconditions.
    let typed = unsafe { helper::bpf_task_pt_regs(helper::bpf_get_current_task_btf()) };
    plain_argument((&raw const typed).cast(), 0)
}

/// From Linux 6.13 a program's stack can be one for each CPU, which is safe only if the kernel keeps
/// a second task out of the program while the first is preempted. It does not for a uprobe, or for
/// the target of a jump. A program that has a jump of its own, even in dead code, uses its task's stack.
#[inline(always)]
pub fn keep_own_stack() {
    const TAIL_CALL: u32 = 12;
    if constant!(cells) == 0 {
        // SAFETY: there are always cells, so the verifier removes this.
        unsafe {
            asm!("call {}", const TAIL_CALL, out("r0") _, out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _)
        };
    }
}

/// The eight bytes at a place in a map.
#[inline(always)]
pub fn unaligned_word(start: *const u8) -> u64 {
    let word;
    // SAFETY: the verifier checks the bounds. x86-64 and arm64 load from any alignment, but LLVM would
    // load each byte by itself.
    unsafe {
        asm!("{} = *(u64 *)({} + 0)", out(reg) word, in(reg) start, options(readonly, nostack))
    };
    word
}

/// Reads the current task's memory. A page that is not mapped gives zero; the helper never waits.
#[inline(always)]
pub fn read_user<T: Copy + Default>(address: u64) -> T {
    let mut value = T::default();
    // SAFETY: the helper writes only `value`.
    unsafe {
        helper::bpf_probe_read_user((&raw mut value).cast(), size_of::<T>() as u32, address as _)
    };
    value
}
