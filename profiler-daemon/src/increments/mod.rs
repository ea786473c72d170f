//! What the sampler hands out: what each scope did on each mount between two samples. The series
//! table and the recorder each read them, and neither knows of the other.

mod lookout;
mod queue;
mod sample;
#[cfg(test)]
pub mod testing;

pub use self::{
    queue::{Bell, Receiver, Sender, Wake, queue},
    sample::{Increment, ProbeIncrement, Run, RunSerial, Sample, Scope, Volume},
};
