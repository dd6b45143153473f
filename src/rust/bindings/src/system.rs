//! The functions that R calls for the watchdog, the threads and facts about this build.

use hal_core::watchdog::{self, Watch};

use crate::{convert::to_r, interrupt};

bindings! {
    mod system;

    fn watchdog_arm(watch: Watch) {
        to_r(&watchdog::arm(watch, interrupt::for_this_thread())?)
    }

    fn watchdog_disarm() {
        to_r(&watchdog::disarm())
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
