//! `completions`: prints a shell's completion script.

use clap_complete::Shell;
use dualloop_host::Result;

use crate::cli::outline;
use crate::exit::Exit;
use crate::term;

pub fn completions(shell: Shell) -> Result<Exit> {
    // Buffer it, since clap would panic if it wrote to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut outline::public(), "dualloop", &mut script);
    term::print_bytes(&script);
    Ok(Exit::Success)
}
