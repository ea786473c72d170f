//! The benchmark's output, which is Markdown.

/// Marks a step's line as a row of the table of targets.
const TARGET: &str = "target ";

/// The most that a figure must be, and the most that we would like.
pub struct Limits {
    pub must: f64,
    pub aim: f64,
}

/// A target on the ratio of two figures in one `unit`.
pub fn ratio(measure: &str, [figure, base]: [f64; 2], unit: &str, limits: Limits) {
    let (figures, ratio) =
        (format!("{} against {} {unit}", number(figure), number(base)), figure / base);
    let verdict = if base > 0.0 { limits.verdict(ratio) } else { "**lost in noise**" };
    let Limits { must, aim } = limits;
    println!("{TARGET}| {measure} | {figures} | {ratio:.2} | {must} | {aim} | {verdict} |");
}

/// A target on a figure itself.
pub fn amount(measure: &str, figure: f64, unit: &str, limits: Limits) {
    let verdict = limits.verdict(figure);
    let [figure, must, aim] = [figure, limits.must, limits.aim].map(number);
    println!("{TARGET}| {measure} | {figure} {unit} | | {must} | {aim} | {verdict} |");
}

impl Limits {
    fn verdict(&self, value: f64) -> &'static str {
        match value {
            _ if value <= self.aim => "must and aim",
            _ if value <= self.must => "must",
            _ => "**neither**",
        }
    }
}

/// Three digits or all whole ones, with thousands set apart.
pub fn number(value: f64) -> String {
    if value.abs() < 100.0 && value.fract() != 0.0 {
        return format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 1 });
    }
    let mut text = (value.abs().round() as u64).to_string();
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    if value < 0.0 { format!("-{text}") } else { text }
}

/// Begins a table whose columns after the first hold numbers.
pub fn table<'a>(title: &str, corner: &str, columns: impl IntoIterator<Item = &'a str>) {
    let columns: Vec<_> = columns.into_iter().map(String::from).collect();
    println!("\n### {title}\n");
    let rule = "---:|".repeat(columns.len());
    row(corner, columns);
    println!("|---|{rule}");
}

pub fn row(heading: &str, cells: impl IntoIterator<Item = String>) {
    println!(
        "| {heading} |{}",
        cells.into_iter().map(|cell| format!(" {cell} |")).collect::<String>()
    );
}

/// Puts together what the steps printed.
pub fn print(steps: &str, machine: &str) {
    println!("Measured on {machine}.\n");
    println!("| Measure | Figure | Ratio | Must | Aim | Held |\n|---|---|---:|---:|---:|---|");
    steps.lines().filter_map(|line| line.strip_prefix(TARGET)).for_each(|row| println!("{row}"));
    steps.lines().filter(|line| !line.starts_with(TARGET)).for_each(|line| println!("{line}"));
}

pub struct Spread {
    least: f64,
    pub median: f64,
    most: f64,
}

impl Spread {
    /// There must be at least one value.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    pub const COLUMNS: [&str; 3] = ["Median", "Least", "Most"];

    pub fn cells(&self) -> [String; 3] {
        [self.median, self.least, self.most].map(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_set_thousands_apart() {
        let shown = [0.0, 1.234, 12.34, 64.0, 999.6, -2028.0, 123_456.0, 1_234_567.0].map(number);
        assert_eq!(shown, ["0", "1.23", "12.3", "64", "1,000", "-2,028", "123,456", "1,234,567"]);
    }

    #[test]
    fn a_figure_on_a_limit_holds_it_and_no_figure_holds_none() {
        let verdicts =
            [1.0, 2.0, 2.01, f64::NAN].map(|x| Limits { must: 2.0, aim: 1.0 }.verdict(x));
        assert_eq!(verdicts, ["must and aim", "must", "**neither**", "**neither**"]);
    }
}
