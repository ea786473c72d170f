//! Who a request is from, and what they may see.

mod accounts;
mod door;
mod guard;
mod logins;
mod sessions;
mod viewer;

pub use self::{
    accounts::Accounts,
    door::Entrance,
    guard::{Guard, SESSION_KEY},
    logins::{LOGIN_LIFE, Logins},
    sessions::layer as sessions,
    viewer::{Identity, Viewer},
};
