//! Assembles lines from chunks of any size, in bounded memory.

/// The length at which a line is truncated. No event that matters comes near it. Tool output can,
/// and loses only its end.
const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Passes the lines that `chunk` completes to `take`, in blocks of whole lines.
    pub fn feed(&mut self, chunk: &[u8], mut take: impl FnMut(&[u8])) {
        let mut ends = chunk.splitn(2, is_break);
        self.keep(ends.next().unwrap_or_default());
        let Some(rest) = ends.next() else { return };
        take(&self.unfinished);
        self.unfinished.clear();

        let mut ends = rest.rsplitn(2, is_break);
        self.keep(ends.next().unwrap_or_default());
        if let Some(block) = ends.next() {
            take(block);
        }
    }

    fn keep(&mut self, part: &[u8]) {
        let room = MAX_LINE_BYTES - self.unfinished.len();
        self.unfinished.extend_from_slice(part.get(..room).unwrap_or(part));
    }
}

/// The lines of a block that are not blank.
pub(super) fn of(block: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    untrimmed(block).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

pub(super) fn untrimmed(block: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    block.split(is_break)
}

/// Whether the byte ends a line. A carriage return does, because progress bars redraw with it.
fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_whole() {
        let (mut lines, mut lengths) = (Lines::default(), Vec::new());
        let megabyte = vec![b'x'; 1 << 20];
        for chunk in [megabyte.as_slice(); 6].into_iter().chain([b"\nab\r\nc".as_slice(), b"de\n"])
        {
            lines.feed(chunk, |block| lengths.extend(of(block).map(<[u8]>::len)));
        }
        assert_eq!(lengths, [MAX_LINE_BYTES, 2, 3]);
    }
}
