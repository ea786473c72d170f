//! Checks that the built probes use nothing that Linux 5.10 lacks, on x86-64 or arm64. For later kernels
//! there is a build with one more helper, and one with casts.

use aya_obj::{Object, generated::bpf_insn};

use super::builds::Build;

/// `bpf_redirect_peer`.
const LAST_HELPER: i32 = 155;
const GET_CURRENT_TASK_BTF: i32 = 158;
/// `BPF_MAP_TYPE_INODE_STORAGE`.
const LAST_MAP_TYPE: u32 = 28;

/// Why Linux 5.10 would refuse the instruction.
fn too_new(instruction: &bpf_insn) -> Option<&'static str> {
    let (class, operation, mode) =
        (instruction.code & 7, instruction.code & 0xf0, instruction.code & 0xe0);
    let (ldx, stx, alu, jmp, jmp32, alu64) = (1, 3, 4, 5, 6, 7);
    let is_call = class == jmp && operation == 0x80;
    [
        (is_call && instruction.src_reg() == 0 && instruction.imm > LAST_HELPER, "a later helper"),
        (is_call && instruction.src_reg() == 2, "a call of a kernel function"),
        (class == ldx && mode == 0x80, "a sign-extending load"),
        (
            (class == alu || class == alu64) && instruction.off != 0,
            "a signed division or sign-extending move",
        ),
        (class == alu64 && operation == 0xd0, "an unconditional byte swap"),
        (class == jmp32 && operation == 0, "a long jump"),
        (class == jmp && operation == 0xe0, "may_goto"),
        (
            class == stx && mode == 0xc0 && instruction.imm != 0,
            "an atomic other than a plain add, which arm64 got in 5.18",
        ),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

#[test]
fn the_probes_need_nothing_after_linux_5_10() {
    for (build, has_typed_task) in [(Build::Typed, true), (Build::Untyped, false)] {
        let object = Object::parse(&Vec::from(build.object())).unwrap();
        assert!(object.maps.contains_key("CELLS") && object.programs.contains_key("read_entry"));
        for (name, map) in &object.maps {
            assert!(
                map.map_type() <= LAST_MAP_TYPE,
                "the map {name} is of type {}",
                map.map_type()
            );
        }
        // Events are loaded only on far later kernels.
        for function in object.functions.values().filter(|it| !it.name.starts_with("event_")) {
            for (at, instruction) in function.instructions.iter().enumerate() {
                if !(has_typed_task
                    && instruction.code == 0x85
                    && instruction.imm == GET_CURRENT_TASK_BTF)
                {
                    assert_eq!(too_new(instruction), None, "in {} at {at}", function.name);
                }
            }
        }
    }
}

#[test]
fn later_instructions_are_recognised() {
    let instruction = |code, off, imm| bpf_insn {
        code,
        off,
        imm,
        _bitfield_align_1: [],
        _bitfield_1: bpf_insn::new_bitfield_1(1, 0),
    };
    // bpf_loop, a signed load, a signed division, a long jump, and compare-and-swap.
    for (code, off, imm) in
        [(0x85, 0, 181), (0x81, 0, 0), (0x3f, 1, 0), (0x06, 0, 9), (0xdb, 0, 0xf1)]
    {
        assert!(too_new(&instruction(code, off, imm)).is_some(), "{code:#x}");
    }
}
