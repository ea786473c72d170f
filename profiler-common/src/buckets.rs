//! Which histogram bucket a call falls in. The first and the last bucket are open.

/// Buckets in every histogram.
pub const BUCKETS: usize = 32;

/// Bucket N holds from 2^N to under 2^(N+1) microseconds.
#[inline(always)]
pub fn latency(ns: u64) -> usize {
    log2(ns / 1000)
}

/// Bucket N holds over 2^(N-1) and up to 2^N bytes.
#[inline(always)]
pub fn size(bytes: u64) -> usize {
    if bytes <= 1 { 0 } else { (log2(bytes - 1) + 1).min(BUCKETS - 1) }
}

/// The most bytes in each range of a file's request sizes, but the last. Darshan has the same ranges.
pub const REQUEST_BOUNDS: [u64; 9] =
    [100, 1 << 10, 10 << 10, 100 << 10, 1 << 20, 4 << 20, 10 << 20, 100 << 20, 1 << 30];
pub const REQUEST_SIZES: usize = REQUEST_BOUNDS.len() + 1;

#[inline(always)]
pub fn request_size(bytes: u64) -> usize {
    REQUEST_BOUNDS.iter().take_while(|&&most| bytes > most).count()
}

/// A call's throughput in 1024ths of a byte per microsecond. `bytes` must be under 2^44, far above
/// the 2 GiB that Linux moves in one call.
#[inline(always)]
pub fn rate(bytes: u64, ns: u64) -> u64 {
    bytes.wrapping_mul(1000 << 10) / ns.max(1)
}

/// Bucket N holds from 2^(N-10) to under 2^(N-9) bytes per microsecond.
#[inline(always)]
pub fn throughput(rate: u64) -> usize {
    log2(rate)
}

/// The position of the highest set bit, at most 31. BPF has no instruction for it, and a table
/// costs a fraction of the bit tricks that `leading_zeros` expands to.
#[inline(always)]
fn log2(value: u64) -> usize {
    static OF_BYTE: [u8; 256] = {
        let (mut table, mut byte) = ([0; 256], 1);
        while byte < table.len() {
            table[byte] = byte.ilog2() as u8;
            byte += 1;
        }
        table
    };
    let (byte, shift) = if value < 1 << 8 {
        (value, 0)
    } else if value < 1 << 16 {
        (value >> 8, 8)
    } else if value < 1 << 24 {
        (value >> 16, 16)
    } else if value < 1 << 31 {
        (value >> 24, 24)
    } else {
        return BUCKETS - 1;
    };
    // Hidden, or LLVM drops the cut to 8 bits, without which the verifier sees no bound.
    shift + usize::from(OF_BYTE[usize::from(core::hint::black_box(byte) as u8)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_bucket_12_is_4096_to_8191_microseconds() {
        assert_eq!(latency(4_095_999), 11);
        assert_eq!(latency(4_096_000), 12);
        assert_eq!(latency(8_191_999), 12);
        assert_eq!(latency(8_192_000), 13);
    }

    #[test]
    fn a_power_of_two_is_the_last_size_of_its_bucket() {
        for n in 0..31 {
            assert_eq!(size(1 << n), n);
            assert_eq!(size((1 << n) + 1), n + 1);
        }
    }

    #[test]
    fn one_byte_per_microsecond_starts_throughput_bucket_10() {
        assert_eq!(throughput(rate(1, 1000)), 10);
        assert_eq!(throughput(rate(1, 1001)), 9);
        assert_eq!(throughput(rate(4096, 1000)), 22);
    }

    #[test]
    fn the_outer_buckets_are_open() {
        assert_eq!([latency(0), size(0), throughput(rate(1, u64::MAX))], [0; 3]);
        assert_eq!([latency(u64::MAX), size(u64::MAX), throughput(rate(1 << 31, 1))], [31; 3]);
    }

    #[test]
    fn log2_agrees_with_the_standard_library() {
        let edges = (1..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for value in (1..70_000_u64).chain(edges) {
            assert_eq!(log2(value), value.ilog2().min(31) as usize, "{value}");
        }
    }
}
