//! What a record asked of storage, and how long it waited, in beats of at most a minute. Points grow
//! longer with a job, and cannot tell the cache from storage.

mod demand;
mod hour;
mod setback;
mod writer;

pub use self::{
    demand::{Counted, Demand, Need, USUAL_WAIT_NS, reaches_storage},
    hour::{Beat, HOUR_US, Hour, hour_of},
    setback::Setback,
    writer::Writer,
};
