//! A bar chart, as SVG: a group of bars for each kind of noise, with one bar for each peer.

use std::fmt::Write;

const COLOURS: [&str; 3] = ["#1a7f64", "#e0a030", "#9aa0a6"];
const LABEL_WIDTH: usize = 230;
const PANEL_WIDTH: usize = 310;
const BAR_WIDTH: f64 = 240.0;
const BAR_HEIGHT: usize = 13;
const TOP: usize = 64;

pub struct Panel {
    pub title: &'static str,
    /// By row, and then by peer: the bar's length from 0 to 1, and its caption.
    pub bars: Vec<Vec<(f64, String)>>,
}

pub fn draw(rows: &[&str], peers: &[&str], panels: &[Panel]) -> String {
    let row_height = peers.len() * BAR_HEIGHT + 12;
    let (width, height) = (LABEL_WIDTH + panels.len() * PANEL_WIDTH, TOP + rows.len() * row_height);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' \
         font-family='sans-serif' font-size='12' fill='#202124'>\n<rect width='100%' height='100%' fill='white'/>\n"
    );
    let mut put = |x: usize, y: usize, bar: Option<(f64, &str)>, text: &str| {
        let length = bar.map_or(0.0, |(length, _)| length);
        if let Some((_, colour)) = bar {
            let height = BAR_HEIGHT - 2;
            _ = writeln!(
                svg,
                "<rect x='{x}' y='{y}' width='{length:.0}' height='{height}' fill='{colour}'/>"
            );
        }
        _ = writeln!(svg, "<text x='{:.0}' y='{}'>{text}</text>", x as f64 + length + 4.0, y + 10);
    };
    for (index, (peer, colour)) in peers.iter().zip(COLOURS).enumerate() {
        put(8 + index * 280, 10, Some((12.0, colour)), peer);
    }
    rows.iter().enumerate().for_each(|(row, label)| put(4, TOP + row * row_height + BAR_HEIGHT, None, label));
    for (column, panel) in panels.iter().enumerate() {
        let x = LABEL_WIDTH + column * PANEL_WIDTH;
        put(x - 4, TOP - 24, None, panel.title);
        for (row, bars) in panel.bars.iter().enumerate() {
            for (peer, ((length, caption), colour)) in bars.iter().zip(COLOURS).enumerate() {
                let length = (length.min(1.0) * BAR_WIDTH).max(1.0);
                put(x, TOP + row * row_height + peer * BAR_HEIGHT, Some((length, colour)), caption);
            }
        }
    }
    svg + "</svg>\n"
}
