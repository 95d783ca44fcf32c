//! Opens an address in the user's browser. dualloop never ends that process.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, io, thread};

/// Starts the browser. Fails if there is no display, since `xdg-open` would then start a text
/// browser in our terminal.
pub fn open_in_browser(address: &str) -> io::Result<()> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let program = match set("BROWSER") {
        Some(program) => program,
        None if cfg!(target_os = "macos") => "open".into(),
        None if set("DISPLAY").or(set("WAYLAND_DISPLAY")).is_some() => "xdg-open".into(),
        None => return Err(io::Error::other("there is no display")),
    };
    let mut command = Command::new(program);
    command.arg(address).process_group(0);
    let mut opener =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    thread::spawn(move || opener.wait());
    Ok(())
}
