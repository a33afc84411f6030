//! Medians and Markdown.

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// Prints a table whose first column is labels and whose others are numbers.
pub fn print(header: &[String], rows: &[Vec<String>]) {
    println!("| {} |", header.join(" | "));
    println!("| --- |{}", " ---: |".repeat(header.len() - 1));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
}
