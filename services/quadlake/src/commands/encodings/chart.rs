//! The findings as SVG: for each column, a bar for the ratio and the two speeds of each trial.

use quadlake_layout::study::Trial;

use super::{Findings, cells};

const LINE: usize = 16;
const LABEL_WIDTH: usize = 340;
const PANEL_WIDTH: usize = 210;
const BAR_WIDTH: f64 = 150.0;
const LOSSLESS: &str = "#3b75af";
const LOSSY: &str = "#e08a1e";

/// The title of a panel, its value, and the place of that among a trial's cells.
type Panel = (&'static str, fn(&Trial) -> f64, usize);

const PANELS: [Panel; 3] = [
    ("ratio", |trial| trial.ratio, 3),
    ("write MB/s", |trial| trial.write_speed, 4),
    ("read MB/s", |trial| trial.read_speed, 5),
];

pub(super) fn draw(all: &[Findings]) -> String {
    let (mut body, mut y) = (String::new(), 0);
    let errors_x = LABEL_WIDTH + PANELS.len() * PANEL_WIDTH;
    for findings in all {
        y += 2 * LINE;
        body += &format!(
            "<g font-weight=\"bold\">{}</g>\n",
            text(10, y, &findings.title())
        );
        y += LINE;
        body += &text(errors_x, y, "largest error");
        for (panel, (title, ..)) in PANELS.iter().enumerate() {
            body += &text(LABEL_WIDTH + panel * PANEL_WIDTH, y, title);
        }
        for trial in &findings.trials {
            y += LINE;
            let cells = cells(trial);
            body += &(text(10, y, &cells[..3].join("  ")) + &text(errors_x, y, &cells[6]));
            for (panel, (_, value, cell)) in PANELS.into_iter().enumerate() {
                let most = findings
                    .trials
                    .iter()
                    .map(value)
                    .fold(f64::MIN_POSITIVE, f64::max);
                let (x, width) = (
                    LABEL_WIDTH + panel * PANEL_WIDTH,
                    (value(trial) / most * BAR_WIDTH) as usize,
                );
                let (top, colour) = (
                    y - 10,
                    if trial.tolerance.is_some() {
                        LOSSY
                    } else {
                        LOSSLESS
                    },
                );
                body += &format!(
                    "<rect x=\"{x}\" y=\"{top}\" width=\"{width}\" height=\"12\" fill=\"{colour}\"/>"
                );
                body += &text(x + width + 4, y, &cells[cell]);
            }
        }
    }
    let (width, height) = (errors_x + 110, y + LINE);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn text(x: usize, y: usize, content: &str) -> String {
    let content = content
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<text x=\"{x}\" y=\"{y}\">{content}</text>\n")
}
