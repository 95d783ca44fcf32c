//! Globs as sets of paths, and whether two of them intersect.
//!
//! A glob describes a path with a `/` added at its end. That makes "this path and all beneath it" a
//! glob like any other, and matching a path a special case of intersecting two globs.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Exactly(char),
    /// `?`
    OneInName,
    /// `*`
    AnyInName,
    /// `**/`: whole folders, or none.
    AnyFolders,
    /// Any other `**`.
    Anything,
}

const SLASH: Token = Token::Exactly('/');

impl Token {
    fn character(&self) -> Option<char> {
        if let Self::Exactly(character) = *self { Some(character) } else { None }
    }

    fn accepts(self, character: char) -> bool {
        match self {
            Self::Exactly(own) => own == character,
            Self::OneInName | Self::AnyInName => character != '/',
            Self::AnyFolders | Self::Anything => true,
        }
    }

    fn repeats(self) -> bool {
        self == Self::AnyInName || self.crosses_folders()
    }

    fn crosses_folders(self) -> bool {
        matches!(self, Self::AnyFolders | Self::Anything)
    }

    fn may_end(self, at_name_start: bool) -> bool {
        self.repeats() && (at_name_start || self != Self::AnyFolders)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Glob(Arc<[Token]>);

/// A position in a path: a boundary between names, counted from one end, and the direction to read
/// from there.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    pub boundary: usize,
    pub from_end: bool,
    pub read_backwards: bool,
}

impl Glob {
    /// Matches exactly this path. No character in it is a wildcard.
    pub fn file(path: &str) -> Self {
        Self(path.chars().map(Token::Exactly).chain([SLASH]).collect())
    }

    /// Matches this path and everything beneath it.
    pub fn tree(path: &str) -> Self {
        Self(path.chars().map(Token::Exactly).chain([SLASH, Token::Anything]).collect())
    }

    /// The files that `text` matches, with `*`, `**` and `?` as wildcards.
    pub fn wildcards(text: &str) -> Self {
        let mut tokens = Vec::new();
        let mut rest = text.chars().peekable();
        while let Some(character) = rest.next() {
            let at_name_start = matches!(tokens.last(), None | Some(&SLASH | Token::AnyFolders));
            tokens.push(match character {
                '?' => Token::OneInName,
                '*' if rest.next_if_eq(&'*').is_none() => Token::AnyInName,
                '*' if at_name_start && rest.next_if_eq(&'/').is_some() => Token::AnyFolders,
                '*' => Token::Anything,
                other => Token::Exactly(other),
            });
        }
        tokens.push(SLASH);
        Self(tokens.into())
    }

    /// Whether some path, existing or not, is in both.
    pub fn intersects(&self, other: &Self) -> bool {
        self.may_intersect(other) && share_a_path(&self.0, &other.0)
    }

    /// A quick filter: true for all globs that intersect, and false for most others.
    pub fn may_intersect(&self, other: &Self) -> bool {
        let (left, right) = (&*self.0, &*other.0);
        !differ_before_a_wildcard(left.iter(), right.iter())
            && !differ_before_a_wildcard(left.iter().rev(), right.iter().rev())
    }

    /// The literal text that all of this glob's paths have at the anchor; empty if there is none.
    /// When two globs intersect, the text of one is a prefix of the other's.
    pub fn text_at(&self, anchor: Anchor) -> String {
        let (before, after) = match self.boundary(anchor) {
            Some(position) => self.0.split_at(position),
            None => return String::new(),
        };
        if anchor.read_backwards {
            before.iter().rev().map_while(Token::character).collect()
        } else {
            after.iter().map_while(Token::character).collect()
        }
    }

    /// The token index of the anchor's boundary. `None` if a `**` on the way makes it impossible to
    /// count names.
    fn boundary(&self, anchor: Anchor) -> Option<usize> {
        let tokens = &*self.0;
        let is_boundary =
            |at: &usize| matches!(tokens[..*at].last(), None | Some(&SLASH | Token::AnyFolders));
        if anchor.from_end {
            let start = tokens.iter().rposition(|token| token.crosses_folders());
            let start = start.map_or(0, |at| at + 1);
            (start..=tokens.len()).rev().filter(is_boundary).nth(anchor.boundary)
        } else {
            let end = tokens.iter().take_while(|token| !token.crosses_folders()).count();
            (0..=end).filter(is_boundary).nth(anchor.boundary)
        }
    }
}

fn differ_before_a_wildcard<'a, T: Iterator<Item = &'a Token>>(left: T, right: T) -> bool {
    left.map_while(Token::character).zip(right.map_while(Token::character)).any(|(a, b)| a != b)
}

/// Whether some path matches both globs. It walks them in step and tries no pair of positions more
/// than twice, so the time is at most proportional to the product of their lengths.
fn share_a_path(left: &[Token], right: &[Token]) -> bool {
    let mut tried = vec![[false; 2]; (left.len() + 1) * (right.len() + 1)];
    let mut pending = vec![(0, 0, true)];
    while let Some((i, j, at_name_start)) = pending.pop() {
        let tried = &mut tried[i * (right.len() + 1) + j][usize::from(at_name_start)];
        if std::mem::replace(tried, true) {
            continue;
        }
        let (a, b) = (left.get(i), right.get(j));
        match (a, b) {
            (None, None) => return true,
            (Some(a), Some(b)) => {
                // To a wildcard, all characters but the slash are alike, so two cases are enough.
                for next in ['/', a.character().or(b.character()).unwrap_or('x')] {
                    if a.accepts(next) && b.accepts(next) {
                        let step = |token: &Token| usize::from(!token.repeats());
                        pending.push((i + step(a), j + step(b), next == '/'));
                    }
                }
            }
            (None, Some(_)) | (Some(_), None) => {}
        }
        if a.is_some_and(|token| token.may_end(at_name_start)) {
            pending.push((i + 1, j, at_name_start));
        }
        if b.is_some_and(|token| token.may_end(at_name_start)) {
            pending.push((i, j + 1, at_name_start));
        }
    }
    false
}
