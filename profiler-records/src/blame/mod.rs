//! Whether a filesystem was slow, who slowed it, and who suffered. docs/blame.md has the rules.
//!
//! Each workload's waits are held against its own usual for like calls. Where enough are slow at
//! once there is a spell, and its suspects are those whose load rose with it.

mod episodes;
mod inquiry;
mod layout;
mod ledger;
mod outcome;
mod readings;
mod rises;
mod setbacks;
mod spans;
mod spells;
mod survey;
mod tally;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod tide;
#[cfg(any(test, feature = "testing"))]
pub mod trial;

pub use self::{
    inquiry::{Assessment, FOR_OPERATORS, Inquiry, LONGEST_US, Unanswerable, assess},
    layout::{Links, describe, spell_table, tide_section},
    ledger::{Gathered, Ledger, hours_around},
    outcome::{Blame, Scope, Spell, Who, join},
    rises::LEAST_LOAD,
    setbacks::{may_have_setbacks, setbacks},
    tide::Tide,
};
