//! A set of ranks, nodes or records. It is small both for one number and for all up to a million.

const BLOCK: u32 = 256;

/// Each block that has any, in order, with a bit for each of its numbers.
#[derive(Clone, Debug, Default)]
pub struct Numbers(Vec<(u32, [u64; 4])>);

impl Numbers {
    pub fn insert(&mut self, number: u32) {
        self.block(number / BLOCK)[(number % BLOCK / 64) as usize] |= 1 << (number % 64);
    }

    pub fn add(&mut self, other: &Self) {
        for (block, more) in &other.0 {
            self.block(*block).iter_mut().zip(more).for_each(|(own, more)| *own |= more);
        }
    }

    pub fn count(&self) -> u64 {
        self.0.iter().flat_map(|it| it.1).map(|bits| u64::from(bits.count_ones())).sum()
    }

    pub fn least(&self) -> Option<u32> {
        let (block, words) = self.0.first()?;
        let (at, bits) = (0..).zip(words).find(|it| *it.1 != 0)?;
        Some(block * BLOCK + at * 64 + bits.trailing_zeros())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|(block, own)| {
            let theirs = other.place(*block).map_or([0; 4], |at| other.0[at].1);
            own.iter().zip(theirs).all(|(own, theirs)| own & !theirs == 0)
        })
    }

    fn place(&self, block: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&block, |it| it.0)
    }

    fn block(&mut self, block: u32) -> &mut [u64; 4] {
        let at = self.place(block).unwrap_or_else(|at| {
            self.0.reserve_exact(1);
            self.0.insert(at, (block, [0; 4]));
            at
        });
        &mut self.0[at].1
    }
}

impl FromIterator<u32> for Numbers {
    fn from_iter<T: IntoIterator<Item = u32>>(all: T) -> Self {
        let mut numbers = Self::default();
        all.into_iter().for_each(|number| numbers.insert(number));
        numbers
    }
}
