use serde_json::json;

use super::{Page, samples};

const PHASES: &str = "texts('#phases tbody td:first-child')";
const AREA: &str = "$('#over-time .area')";
const RANGE: &str = "$('#over-time .range').value";
const WRITTEN: &str = "$('#over-time .key', 'written').lastChild.value";

#[test]
#[ignore = "needs Chromium: cargo xtask test"]
fn among_1000_phases_the_slow_one_is_first_and_tables_sort_filter_fold_and_fit() {
    let mut page = Page::of(&samples::many_phases());
    page.text_begins_with("solve/step 619");
    for first in ["#verdict", "#findings article"] {
        page.shows(&format!("$('{first}')"));
    }
    page.shows("$('.rankings li:first-child', 'solve/step 619')");
    page.has("document.body.offsetHeight < 5000", true);
    assert!(page.bytes < 2 << 20, "{}", page.bytes);

    let first = |count| format!("{PHASES}.slice(0, {count})");
    page.has(&first(2), json!(["solve", "step 619"]));
    // Step N wrote 2N KiB, so the order is of figures in two units.
    page.click("$('#phases th button', 'Written')");
    page.has(&format!("{PHASES}.slice(1).every(it => it.slice(5) > 980)"), true);
    page.click("$('#phases th button', 'Written')");
    page.has(&first(6), json!(["load", "save", "solve", "step 1", "step 2", "step 3"]));
    page.click("$('#phases th button', 'Phase')");
    page.has(&format!("{PHASES}.slice(-2)"), json!(["step 8", "step 9"]));
    page.has("texts('#phases tfoot td:first-child')", json!(["(all)"]));

    page.click("$('#phases .fold')");
    page.has(PHASES, json!(["load", "save", "solve"]));
    page.write("$('#phases input')", "SOLVE 777");
    page.has(PHASES, json!(["solve", "step 777"]));
    page.write("$('#phases input')", "step 9");
    page.click("$('#phases button', 'Show all')");
    // All but the 729 numbers that have no nine, and their whole.
    page.has(&format!("{PHASES}.length"), 1000 - 729 + 1);
    page.click("$('#phases button', 'Show fewer')");

    // The row is folded away, filtered out and far down, and the link still leads to it.
    page.write("$('#phases input')", "load");
    page.click("$('#findings footer a', 'step 619')");
    page.shows("$('#phases tr:target', 'step 619')");
    page.click("$('#findings footer a', 'fields-0619')");
    page.shows(&format!("$('#busiest-files tr:target', '{}')", samples::SLOW_FILE));
    page.click("$('#findings footer a', 'timeline')");
    page.shows("$('#over-time .band button', 'step 619')");
    page.has("$('#over-time .band button', 'step 619').offsetWidth > 600", true);

    page.resize(390, 800, true);
    page.has("document.documentElement.scrollWidth", 390);
    page.browser
        .eval("$('#busiest-files').scrollIntoView(); $('#busiest-files .wide').scrollLeft = 1e4");
    page.shows("$('#busiest-files td', 'fields-0619')");
    page.shows("$('#busiest-files tbody td:last-child')");

    // The width of A4 within its margins. Nothing is redrawn for paper, so the charts must stretch.
    page.browser.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
    page.resize(703, 1030, false);
    let cut = "[...document.querySelectorAll('table, figure, svg, canvas, .ticks span')]
        .filter(it => it.getBoundingClientRect().right > 703.5).map(it => it.closest('section').id)";
    page.has(cut, json!([]));
    let overlap =
        "[...document.querySelectorAll('figure, table')].map(it => it.getBoundingClientRect())
        .some((it, at, all) => at > 0 && it.top < all[at - 1].bottom)";
    page.has(overlap, false);
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask test"]
fn the_timeline_zooms_to_a_short_checkpoint_by_mouse_key_and_touch() {
    let mut page = Page::of(&samples::short_checkpoint());
    let whole = "0 s to 0:10:00";
    page.has(RANGE, whole);
    page.has(WRITTEN, "peak 97 MiB/s");
    page.has("$('#over-time .key', 'reads, writes').lastChild.value", "peak 10/s");

    page.drag(AREA, [0.5, 0.75]);
    page.has(RANGE, "0:05:00 to 0:07:30");
    page.click("$('#over-time button', '+')");
    page.has(RANGE, "0:05:37.5 to 0:06:52.5");
    page.click("$('#over-time button', 'All')");
    page.has(RANGE, whole);

    // The checkpoint is then from a sixth of the way across to five sixths.
    page.click("$('#phases a', 'checkpoint')");
    page.has(RANGE, "0:06:39.925 to 0:06:40.375");
    for (share, phase, rate) in [
        (0.16, "idle", "0 B/s"),
        (0.17, "checkpoint", "97 MiB/s"),
        (0.83, "checkpoint", "97 MiB/s"),
        (0.84, "solve", "0 B/s"),
    ] {
        page.point(AREA, share);
        page.has(
            &format!("[$('.moment').value.split(' in ')[1], {WRITTEN}]"),
            json!([phase, rate]),
        );
    }

    page.click(AREA);
    for _ in 0..16 {
        page.press(&["+"]);
        let ticks = "texts('#over-time figure:first-of-type .ticks span')";
        page.has(&format!("{ticks}.length > 2 && new Set({ticks}).size == {ticks}.length"), true);
    }
    page.point("$('h1')", 0.5);
    page.press(&["0", "+", "ArrowRight"]);
    page.has(RANGE, "0:03:45 to 0:08:45");
    page.press(&["Shift+ArrowRight", "Shift+ArrowRight"]);
    page.has(WRITTEN, "97 MiB/s");
    page.press(&["-"]);
    page.has(RANGE, whole);

    page.resize(390, 800, true);
    page.touch(AREA, &[[0.4, 0.1], [0.6, 0.9]]);
    page.has(RANGE, "0:03:45 to 0:06:15");
    page.touch(AREA, &[[0.9, 0.1]]);
    page.has(RANGE, "0:05:45 to 0:08:15");
    page.touch(AREA, &[[0.1, 0.1]]);
    page.has("$('.moment').value", "at 0:06:00.0 in idle");
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask test"]
fn among_1000_nodes_the_slow_one_is_on_the_first_screen_and_darkest_in_its_chart() {
    let mut page = Page::of(&samples::many_nodes(1000));
    page.text_begins_with("nid0077");
    page.shows("$('#findings article', 'nid0077')");
    page.shows("$('.rankings li:first-child', 'nid0077')");
    assert!(page.bytes < 3 << 20, "{}", page.bytes);

    for (section, name) in [("nodes", "nid0077"), ("ranks", "rank 77 on nid0077")] {
        let within = format!("#{section}-over-time");
        page.has(&format!("texts('{within} .slow b, {within} mark')"), json!([name, name]));
        let dark_rows = format!(
            "[...$('{within} .map canvas').getContext('2d').getImageData(360, 0, 1, 64).data]
                .flatMap((it, at) => at % 4 == 3 && it > 128 ? [at >> 2] : [])"
        );
        page.has(&dark_rows, json!([77 * 64 / 1000]));
    }
    page.click("$('#ranks-over-time button', 'Bytes')");
    page.point("$('#ranks-over-time .slow canvas')", 0.5);
    page.has("$('#ranks-over-time .slow output').value", "10 MiB/s");

    page.click("$('#findings footer a', 'nid0077')");
    page.shows("$('tr:target', 'nid0077')");
    page.close();
}
