//! Sets of paths, and whether two of them meet.
//!
//! A glob describes a path with a `/` added at its end. That makes "this path and all beneath it"
//! a glob like any other, and matching a path a special case of meeting another glob.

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

/// A place in a path: a border between names, counted from one end, and a side of that border.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    pub border: usize,
    pub from_end: bool,
    pub read_backwards: bool,
}

impl Glob {
    /// This path alone, whatever characters it has.
    pub fn file(path: &str) -> Self {
        Self(path.chars().map(Token::Exactly).chain([SLASH]).collect())
    }

    /// This path and all beneath it.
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
    pub fn meets(&self, other: &Self) -> bool {
        self.ends_agree(other) && spell_a_common_path(&self.0, &other.0)
    }

    /// A quick test that all globs that meet pass, and most others fail.
    pub fn ends_agree(&self, other: &Self) -> bool {
        let (left, right) = (&*self.0, &*other.0);
        !differ_before_a_wildcard(left.iter(), right.iter())
            && !differ_before_a_wildcard(left.iter().rev(), right.iter().rev())
    }

    /// The text that all of this glob's paths have at the landmark; empty if they agree on none.
    /// When two globs meet, the text of one begins with that of the other.
    pub fn text_at(&self, anchor: Anchor) -> String {
        let (before, after) = match self.border(anchor) {
            Some(position) => self.0.split_at(position),
            None => return String::new(),
        };
        if anchor.read_backwards {
            before.iter().rev().map_while(Token::character).collect()
        } else {
            after.iter().map_while(Token::character).collect()
        }
    }

    /// Where the landmark's border lies, unless a `**` on the way there spoils the count.
    fn border(&self, anchor: Anchor) -> Option<usize> {
        let tokens = &*self.0;
        let is_border =
            |at: &usize| matches!(tokens[..*at].last(), None | Some(&SLASH | Token::AnyFolders));
        if anchor.from_end {
            let start = tokens.iter().rposition(|token| token.crosses_folders());
            let start = start.map_or(0, |at| at + 1);
            (start..=tokens.len()).rev().filter(is_border).nth(anchor.border)
        } else {
            let end = tokens.iter().take_while(|token| !token.crosses_folders()).count();
            (0..=end).filter(is_border).nth(anchor.border)
        }
    }
}

fn differ_before_a_wildcard<'a, T: Iterator<Item = &'a Token>>(left: T, right: T) -> bool {
    left.map_while(Token::character).zip(right.map_while(Token::character)).any(|(a, b)| a != b)
}

/// Walks both globs in step. No pair of positions is tried more than twice, so the time is at
/// most in proportion to the product of their lengths.
fn spell_a_common_path(left: &[Token], right: &[Token]) -> bool {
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
                // Two wildcards tell characters apart only as a slash or not.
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
