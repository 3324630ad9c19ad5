//! A progress bar on standard error, for work that turns out to be long.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::task::JoinHandle;

const SHOW_AFTER: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

const SPINNER: &str = "{spinner} {msg} {elapsed}";
const COUNTER: &str = "{spinner} {msg} {human_pos} rows, {elapsed}";
const BAR: &str = "{spinner} {msg} {wide_bar} {human_pos} of {human_len} rows, {elapsed}";

/// Drawn only on a terminal, and erased when dropped.
pub struct Progress {
    bar: ProgressBar,
    reveal: JoinHandle<()>,
}

impl Progress {
    pub fn start(activity: &'static str) -> Self {
        let bar = ProgressBar::hidden()
            .with_style(style(SPINNER))
            .with_message(activity);
        let revealed = bar.clone();
        let reveal = tokio::spawn(async move {
            tokio::time::sleep(SHOW_AFTER).await;
            revealed.set_draw_target(ProgressDrawTarget::stderr());
            revealed.enable_steady_tick(TICK);
        });
        Self { bar, reveal }
    }

    pub fn update(&self, activity: &'static str, rows: u64, total: Option<u64>) {
        self.bar
            .set_style(style(if total.is_some() { BAR } else { COUNTER }));
        self.bar.set_length(total.unwrap_or_default());
        self.bar.set_position(rows);
        self.bar.set_message(activity);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.reveal.abort();
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates above are valid")
}
