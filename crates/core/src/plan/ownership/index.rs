//! Finds the globs that may intersect a given one, without trying every pair.
//!
//! Two globs can intersect only if, at every anchor, the literal text of one is a prefix of the
//! other's. Sorting by that text puts such globs in a few runs. Each glob keeps the runs from the
//! anchor that rules out the most: the start for `src/a/**`, the end for `**/a.rs`, and so on.

use std::ops::Range;

use crate::base::scope::{Anchor, Glob};

/// How many names from either end of a path an anchor may be.
const DEPTH: usize = 5;
/// The average number of candidates per glob at which another sort would cost more than it saves.
const FEW_CANDIDATES: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    /// The globs' numbers, sorted once for each anchor, with the sorted lists concatenated.
    sorted: Vec<usize>,
    /// For each glob, the parts of `sorted` that hold its candidates.
    runs: Vec<Vec<Range<usize>>>,
}

impl Index {
    pub fn new(globs: &[Glob]) -> Self {
        let everything = std::iter::once(0..globs.len()).collect();
        let mut index =
            Self { sorted: (0..globs.len()).collect(), runs: vec![everything; globs.len()] };
        for anchor in anchors() {
            if index.runs.iter().map(|runs| size(runs)).sum::<usize>()
                <= FEW_CANDIDATES * globs.len()
            {
                break;
            }
            index.narrow(globs, anchor);
        }
        index
    }

    /// Every glob that intersects this one, itself included, and perhaps some that do not.
    pub fn candidates(&self, glob: usize) -> impl Iterator<Item = usize> {
        self.runs[glob].iter().flat_map(|run| &self.sorted[run.clone()]).copied()
    }

    fn narrow(&mut self, globs: &[Glob], anchor: Anchor) {
        let mut texts: Vec<(String, usize)> =
            globs.iter().map(|glob| glob.text_at(anchor)).zip(0..).collect();
        texts.sort_unstable();
        let offset = self.sorted.len();
        self.sorted.extend(texts.iter().map(|(_, glob)| glob));

        // The runs of globs whose text is a prefix of the current text.
        let mut shorter: Vec<(&str, Range<usize>)> = Vec::new();
        let mut start = offset;
        for equal in texts.chunk_by(|a, b| a.0 == b.0) {
            let text = equal[0].0.as_str();
            shorter.retain(|(prefix, _)| text.starts_with(prefix));
            let longer = texts[start - offset..].partition_point(|(t, _)| t.starts_with(text));
            let runs = shorter.iter().map(|(_, run)| run.clone());
            let runs: Vec<_> = runs.chain(std::iter::once(start..start + longer)).collect();
            for &(_, glob) in equal {
                if size(&runs) < size(&self.runs[glob]) {
                    self.runs[glob].clone_from(&runs);
                }
            }
            shorter.push((text, start..start + equal.len()));
            start += equal.len();
        }
    }
}

fn anchors() -> impl Iterator<Item = Anchor> {
    (0..DEPTH).flat_map(|depth| {
        [
            Anchor { boundary: depth, from_end: false, read_backwards: false },
            Anchor { boundary: depth, from_end: true, read_backwards: true },
            Anchor { boundary: depth + 1, from_end: true, read_backwards: false },
            Anchor { boundary: depth + 1, from_end: false, read_backwards: true },
        ]
    })
}

fn size(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}
