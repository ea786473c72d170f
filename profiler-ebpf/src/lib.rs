#![cfg(target_arch = "bpf")]
