//! Other people's files that the live page is served with.
//!
//! `uplot/` holds files of uPlot's npm release, unchanged. `.ci/web/check.sh` compares them with
//! the version that it pins.

/// Defines the global `uPlot`.
pub const UPLOT_JS: &str = include_str!("uplot/uPlot.iife.min.js");
pub const UPLOT_CSS: &str = include_str!("uplot/uPlot.min.css");
/// It must go with every copy of the other two.
pub const UPLOT_LICENSE: &str = include_str!("uplot/LICENSE");
