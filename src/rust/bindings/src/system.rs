//! The functions that R calls for the watchdog, a call's output, the threads and facts about this
//! build.

use std::path::PathBuf;

use hal_core::watchdog::{self, Watch};
use hal_core::{Homes, govern::egress::scanner_now};

use crate::{convert::to_r, interrupt};

bindings! {
    mod system;

    fn watchdog_arm(watch: Watch) {
        to_r(&watchdog::arm(watch, interrupt::for_this_thread())?)
    }

    fn watchdog_disarm() {
        to_r(&watchdog::disarm())
    }

    /// Returns whether it could.
    fn streams_divert(path: Option<PathBuf>) {
        to_r(&hal_core::divert_streams(path.as_deref()).is_ok())
    }

    fn output_so_far(path: PathBuf, homes: Homes) {
        to_r(&hal_core::output_so_far(&path, &scanner_now(&homes)))
    }

    fn output_recent(nth: usize) {
        let (text, count) = hal_core::recent_output(nth);
        to_r(&serde_json::json!({"text": text, "count": count}))
    }

    fn threads_stop() {
        to_r(&hal_core::shutdown())
    }

    fn linux_features_use(wanted: bool) {
        to_r(&hal_core::use_linux_features(wanted))
    }

    fn builtin_tool_names() {
        to_r(&hal_core::builtin_tool_names())
    }
}
