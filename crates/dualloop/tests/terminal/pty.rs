//! A program in a real pseudo-terminal, and the screen that it draws.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

/// The limit on any wait. Only a failing test reaches it.
const TIMEOUT: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub struct Terminal {
    pub master: File,
    pub child: Child,
    emulator: vt100::Parser,
    pub received: Vec<u8>,
}

impl Terminal {
    pub fn open(mut command: Command, rows: u16, columns: u16) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).expect("a terminal");
        fcntl_setfd(&master, FdFlags::CLOEXEC).expect("it is ours alone");
        grantpt(&master).and_then(|()| unlockpt(&master)).expect("it unlocks");
        let name = ptsname(&master, Vec::new()).expect("it has a name");
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(name, flags, Mode::empty()).expect("it opens");
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&slave, size).expect("it takes a size");
        command.stdin(slave.try_clone().expect("a copy"));
        command.stdout(slave.try_clone().expect("a copy")).stderr(slave);
        let child = command.spawn().expect("dualloop starts");
        let emulator = vt100::Parser::new(rows, columns, 0);
        Self { master: master.into(), child, emulator, received: Vec::new() }
    }

    /// Reads more output, and returns whether there was any.
    fn read(&mut self) -> bool {
        let ready = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&TIMEOUT));
        assert_eq!(ready, Ok(1), "nothing came after:\n{}", self.screen());
        let mut buffer = [0; 1 << 16];
        // Linux reports the other side's end as an error.
        let length = self.master.read(&mut buffer).unwrap_or(0);
        self.emulator.process(&buffer[..length]);
        self.received.extend(&buffer[..length]);
        length > 0
    }

    fn screen(&self) -> String {
        let rows = self.emulator.screen().rows(0, u16::MAX);
        rows.map(|row| format!("{}\n", row.trim_end())).collect()
    }

    pub fn wait_for(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        while !wanted(&self.screen()) {
            assert!(self.read(), "it ended with:\n{}", self.screen());
        }
        self.screen()
    }

    /// Waits for the text, and then types the keys.
    pub fn answer(&mut self, awaited: &str, keys: &str) -> String {
        let screen = self.wait_for(|screen| screen.contains(awaited));
        self.master.write_all(keys.as_bytes()).expect("it takes keys");
        screen
    }

    /// Asserts the exit status and that the terminal's modes are restored, and returns the last
    /// screen.
    #[track_caller]
    pub fn exits(&mut self, status: i32) -> String {
        while self.read() {}
        assert_eq!(self.child.wait().expect("it ends").code(), Some(status), "{}", self.screen());
        let modes = tcgetattr(&self.master).expect("it has modes").local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG));
        assert!(!self.emulator.screen().hide_cursor());
        self.screen()
    }
}
