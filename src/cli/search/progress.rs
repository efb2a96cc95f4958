//! Progress on standard error: a spinner on a terminal, and otherwise periodic log lines.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar};
use lariat::report::listing::sanitize_text;
use lariat::search::SearchProgress;
use lariat::support::get_resident_bytes;
use lariat::verify::ProgressCallback;

/// The delay before the spinner appears.
const SPINNER_DELAY: Duration = Duration::from_millis(300);
/// The time of the first log line, and the maximum interval between lines. The elapsed time doubles
/// from one line to the next, up to that interval.
const LOG_INTERVAL_BOUNDS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(600)];

pub fn show_progress<T>(search: impl FnOnce(ProgressCallback) -> T) -> T {
    let (bar, start_time) = (ProgressBar::new_spinner(), Instant::now());
    let mut next_update = if bar.is_hidden() { LOG_INTERVAL_BOUNDS[0] } else { SPINNER_DELAY };
    let result = search(&mut |name: &str, SearchProgress { states, depth }: SearchProgress| {
        let elapsed = start_time.elapsed();
        if elapsed < next_update {
            return;
        }
        let (states, memory) = (HumanCount(states as u64), HumanBytes(get_resident_bytes() as u64));
        let line = sanitize_text(&format!(
            "{states} states, depth {depth}, {memory}, {} s: {name}",
            elapsed.as_secs()
        ));
        if bar.is_hidden() {
            next_update = elapsed + elapsed.min(LOG_INTERVAL_BOUNDS[1]);
            // A failed write to the log must not end the search.
            let _ = writeln!(std::io::stderr(), "{line}");
        } else {
            bar.set_message(line);
            bar.tick();
        }
    });
    bar.finish_and_clear();
    result
}
