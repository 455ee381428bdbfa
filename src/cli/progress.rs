//! A progress bar for each repository that is being fetched.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use skillsync::base::text::escape_line;
use skillsync::source::git::Progress;

#[derive(Default)]
pub struct Bars {
    all: MultiProgress,
    by_url: Mutex<HashMap<String, ProgressBar>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}

impl Progress for Bars {
    fn started(&self, url: &str) {
        let Ok(mut bars) = self.by_url.lock() else {
            return;
        };
        bars.entry(url.to_owned()).or_insert_with(|| {
            let bar = self
                .all
                .add(ProgressBar::new_spinner().with_style(style("{spinner} Fetching {wide_msg}")));
            bar.set_message(escape_line(url.trim_start_matches("https://")).into_owned());
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
    }

    fn advanced(&self, url: &str, done: u64, total: u64) {
        if let Some(bar) = self
            .by_url
            .lock()
            .ok()
            .as_ref()
            .and_then(|bars| bars.get(url))
        {
            bar.set_style(style("{spinner} Fetching [{bar:20}] {wide_msg}"));
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    fn prompting(&self, on: bool) {
        let _ = self.all.clear();
        self.all.set_draw_target(if on {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        });
    }

    fn finished(&self, url: &str) {
        if let Some(bar) = self
            .by_url
            .lock()
            .ok()
            .and_then(|mut bars| bars.remove(url))
        {
            bar.finish_and_clear();
            self.all.remove(&bar);
        }
    }
}
