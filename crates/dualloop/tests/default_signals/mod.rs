//! Undoes the ignored signals that tests inherit when started in the background or under `nohup`.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT};

/// Installs handlers that take the default action, so that children get the default disposition in
/// place of an ignored one.
pub fn restore() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for signal in [SIGINT, SIGHUP] {
            let always = Arc::new(AtomicBool::new(true));
            signal_hook::flag::register_conditional_default(signal, always).expect("a handler");
        }
    });
}
