//! `iolens run` changes nothing for its command, whatever becomes of the profile.

mod on_host {
    mod comparison;
    mod obstacles;
    mod stage;
}
