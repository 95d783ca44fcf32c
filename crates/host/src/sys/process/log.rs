//! Capped output: the head and the tail of a stream, on disk.
//!
//! A stream is cut into numbered segments of one size, of which the first and the last two
//! are kept. A segment's number gives its place in the stream, so readers need no lock.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};

use camino::{Utf8Path, Utf8PathBuf};

const SEGMENT_BYTES: usize = 2 << 20;
const SEGMENT: u64 = SEGMENT_BYTES as u64;

/// Receives a command's output. It cannot fail, since the pipe must be drained whatever happens.
pub(super) trait Sink {
    fn record(&mut self, bytes: &[u8]);
}

pub(super) fn cut_notice(bytes: u64) -> String {
    format!("\n[dualloop: {bytes}{}\n", dualloop_gates::reports::CUT)
}

/// One stream's segments on disk.
#[derive(Debug)]
pub(super) struct Log {
    dir: Utf8PathBuf,
    stream: &'static str,
}

impl Log {
    pub fn stdout(dir: &Utf8Path) -> Self {
        Self { dir: dir.into(), stream: "stdout" }
    }

    pub fn stderr(dir: &Utf8Path) -> Self {
        Self { dir: dir.into(), stream: "stderr" }
    }

    pub fn writer(self) -> Writer {
        Writer { log: self, segment: None, written: 0, unwritten: 0 }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.read_from(&mut 0)).into_owned()
    }

    /// Reads from `offset` on, with a notice in place of each gap, and advances `offset`.
    fn read_from(&self, offset: &mut u64) -> Vec<u8> {
        let mut kept = Vec::new();
        for (start, bytes) in self.pieces_from(*offset) {
            if start > *offset {
                kept.extend(cut_notice(start - *offset).bytes());
            }
            *offset = start + bytes.len() as u64;
            kept.extend(bytes);
        }
        kept
    }

    fn remove(&self) -> io::Result<()> {
        self.numbers().into_iter().try_for_each(|number| fs::remove_file(self.segment(number)))
    }

    fn segment(&self, number: u64) -> Utf8PathBuf {
        self.dir.join(format!("{}.{number}", self.stream))
    }

    fn numbers(&self) -> Vec<u64> {
        let number = |name: &str| name.strip_prefix(self.stream)?.strip_prefix('.')?.parse().ok();
        let entries = self.dir.read_dir_utf8().into_iter().flatten().flatten();
        let mut numbers: Vec<u64> = entries.filter_map(|entry| number(entry.file_name())).collect();
        numbers.sort_unstable();
        numbers
    }

    /// The data that is kept from `offset` on, each piece with its offset in the stream.
    fn pieces_from(&self, offset: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
        let numbers = self.numbers().into_iter().filter(move |&number| number >= offset / SEGMENT);
        numbers.filter_map(move |number| {
            let start = number.checked_mul(SEGMENT)?.max(offset);
            // The writer may have removed the segment since it was listed.
            let mut file = File::open(self.segment(number)).ok()?;
            file.seek(SeekFrom::Start(start % SEGMENT)).ok()?;
            let mut bytes = Vec::new();
            file.take(SEGMENT).read_to_end(&mut bytes).ok()?;
            Some((start, bytes))
        })
    }
}

/// Appends to a [`Log`]. What a full disk refuses is dropped, and noted once there is room again.
pub(super) struct Writer {
    log: Log,
    segment: Option<File>,
    written: u64,
    unwritten: u64,
}

impl Writer {
    /// Writes `bytes`, and leaves in it whatever could not be written.
    fn append(&mut self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut segment = self.segment.take().map_or_else(|| self.next_segment(), Ok)?;
            let room = (SEGMENT - self.written % SEGMENT) as usize;
            let result = segment.write(&bytes[..room.min(bytes.len())]);
            if !matches!(result, Ok(count) if count == room) {
                self.segment = Some(segment);
            }
            let count = result?;
            if count == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            self.written += count as u64;
            *bytes = &bytes[count..];
        }
        Ok(())
    }

    fn next_segment(&self) -> io::Result<File> {
        let number = self.written / SEGMENT;
        if number > 2 {
            _ = fs::remove_file(self.log.segment(number - 2));
        }
        File::create(self.log.segment(number))
    }
}

impl Sink for Writer {
    fn record(&mut self, mut bytes: &[u8]) {
        if self.unwritten == 0 || self.append(&mut cut_notice(self.unwritten).as_bytes()).is_ok() {
            self.unwritten = 0;
            _ = self.append(&mut bytes);
        }
        self.unwritten += bytes.len() as u64;
    }
}

/// Records the output of a job that runs on another machine.
pub(crate) struct LogMirror([Writer; 2]);

impl LogMirror {
    pub(super) fn new(dir: &Utf8Path) -> io::Result<Self> {
        let logs = [Log::stdout(dir), Log::stderr(dir)];
        logs.iter().try_for_each(Log::remove)?;
        Ok(Self(logs.map(Log::writer)))
    }

    pub(crate) fn record(&mut self, stdout: &str, stderr: &str) {
        self.0.iter_mut().zip([stdout, stderr]).for_each(|(log, text)| log.record(text.as_bytes()));
    }
}

/// Reads a job's standard output as it grows.
#[derive(Debug)]
pub struct Follower {
    log: Log,
    offset: u64,
}

impl Follower {
    pub(super) fn new(log: Log) -> Self {
        Self { log, offset: 0 }
    }

    /// The bytes not yet returned, with a notice of any that the cap dropped first. Never waits.
    pub fn read_new(&mut self) -> Vec<u8> {
        self.log.read_from(&mut self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_the_disk_refused_is_noted_when_it_has_room_again() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(scratch.path()).unwrap().join("not-yet");
        let mut writer = Log::stdout(&dir).writer();
        writer.record(b"one");
        writer.record(b"two");
        fs::create_dir(&dir).unwrap();
        writer.record(b"three");
        assert_eq!(Log::stdout(&dir).text(), "\n[dualloop: 6 bytes of output cut here]\nthree");
    }

    #[test]
    fn a_follower_that_comes_late_is_told_what_it_missed() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(scratch.path()).unwrap();
        Log::stdout(dir).writer().record(&vec![b'x'; 4 * SEGMENT_BYTES]);
        let read = String::from_utf8(Follower::new(Log::stdout(dir)).read_new()).unwrap();
        assert_eq!(read.trim_matches('x'), cut_notice(SEGMENT));
    }

    #[test]
    fn a_follower_that_keeps_up_misses_nothing_across_segments() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(scratch.path()).unwrap();
        let mut writer = Log::stdout(dir).writer();
        let mut follower = Follower::new(Log::stdout(dir));
        for (fill, size) in (0..).zip([SEGMENT_BYTES, 0, 1, SEGMENT_BYTES + 7, SEGMENT_BYTES, 3]) {
            let bytes = vec![fill; size];
            writer.record(&bytes);
            assert!(follower.read_new() == bytes, "piece {fill}");
        }
    }
}
