//! Other people's files that pages embed.
//!
//! `uplot/` holds files of uPlot's npm release, unchanged. `.ci/web/check.sh` compares them with
//! the version that it pins.

/// Defines the global `uPlot`. It can stand inside a `<script>` element as it is.
pub const UPLOT_JS: &str = include_str!("uplot/uPlot.iife.min.js");
/// It can stand inside a `<style>` element as it is.
pub const UPLOT_CSS: &str = include_str!("uplot/uPlot.min.css");
/// It must go with every copy of the other two.
pub const UPLOT_LICENSE: &str = include_str!("uplot/LICENSE");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_would_end_an_element_around_it() {
        for file in [UPLOT_JS, UPLOT_CSS, UPLOT_LICENSE].map(str::to_lowercase) {
            for end in ["</script", "</style", "<!--"] {
                assert!(!file.contains(end), "{end}");
            }
        }
    }
}
