//! LDMS in both roles: against recorded conversations, against each other, and against real LDMS.

mod auth;
mod decoders;
mod ls;
mod node;
mod protocol;
mod real;
mod replay;
mod sets;
mod site;
