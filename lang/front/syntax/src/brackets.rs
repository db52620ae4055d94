//! Pairs brackets, and gives up on those that an error left open.

use cg_source::limits;

use crate::TokenKind as T;

pub(crate) struct Brackets {
    open: Vec<(usize, T)>,
    partners: Vec<Option<u32>>,
}

impl Brackets {
    pub fn new(tokens: usize) -> Self {
        Brackets { open: Vec::new(), partners: vec![None; tokens] }
    }

    pub fn partner(&self, index: usize) -> Option<usize> {
        self.partners[index].map(|partner| partner as usize)
    }

    pub fn innermost(&self) -> Option<usize> {
        self.open.last().map(|&(index, _)| index)
    }

    pub fn feed(&mut self, index: usize, kind: T) {
        if kind.is_opener() {
            self.open.push((index, kind));
        } else if let Some(depth) = self.closed_by(kind) {
            let (opener, _) = self.open[depth];
            self.open.truncate(depth);
            self.partners[opener] = Some(index as u32);
            self.partners[index] = Some(opener as u32);
        }
    }

    /// Gives up on each `(` and `[` inside the innermost `{`.
    pub fn abandon_groups(&mut self) {
        while self.open.pop_if(|(_, kind)| *kind != T::OpenBrace).is_some() {}
    }

    pub fn abandon_all(&mut self) {
        self.open.clear();
    }

    fn closed_by(&self, closer: T) -> Option<usize> {
        let mut open = self.open.iter().map(|&(_, kind)| kind).enumerate().rev().take(limits::NESTING);
        let opener = match closer {
            T::CloseBrace => return open.find(|&(_, kind)| kind == T::OpenBrace).map(|(depth, _)| depth),
            T::CloseParen => T::OpenParen,
            T::CloseBracket => T::OpenBracket,
            _ => return None,
        };
        // With no opener of its own kind, a closer is taken for a mistyped one: `(a]`.
        let mut groups = open.take_while(|&(_, kind)| kind != T::OpenBrace);
        groups.clone().find(|&(_, kind)| kind == opener).or_else(|| groups.next()).map(|(depth, _)| depth)
    }
}
