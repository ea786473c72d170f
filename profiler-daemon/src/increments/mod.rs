//! What the sampler hands out: what each scope did on each mount between two samples. The series
//! table and the recorder each read them, and neither knows of the other.

mod demand;
mod detail;
mod fold;
mod lookout;
mod queue;
mod sample;
mod scope;
#[cfg(test)]
pub mod testing;
mod used;

pub use self::{
    demand::WAIT_NS,
    detail::{Detail, Effort},
    queue::{Bell, MUCH_DATA, Receiver, Sender, Wake, queue},
    sample::{Increment, Inherited, ProbeIncrement, Run, Sample},
    scope::{RunSerial, Scope, Volume},
    used::{Holding, Peak, Used},
};
