//! What the cutter knows about the inside of one bracket.

use crate::TokenKind as T;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Enclosure {
    File,
    Bracket {
        kind: T,
        index: usize,
        closed: bool,
    },
    /// Python's `:` and the lines indented past `indent`.
    Indented {
        indent: u32,
    },
}

pub(super) struct Frame {
    pub enclosure: Enclosure,
    /// A schema's body, where keywords name slots.
    pub holds_slots: bool,
    /// Whether a type starts after each comma, as in a tuple type.
    holds_types: bool,
    pub statement: Statement,
}

/// The statement being read.
#[derive(Default)]
pub(super) struct Statement {
    /// Its first word, past any attributes.
    pub head: Option<T>,
    pub is_item: bool,
    /// The keyword that is waiting for its `{`.
    pub awaits_block: Option<T>,
    pub in_type: bool,
    pub open_angles: u32,
}

impl Frame {
    pub fn new(enclosure: Enclosure, holds_slots: bool, holds_types: bool) -> Frame {
        Frame {
            enclosure,
            holds_slots,
            holds_types,
            statement: Statement { in_type: holds_types, ..Statement::default() },
        }
    }

    /// Directly inside `( )` or `[ ]`.
    pub fn is_group(&self) -> bool {
        matches!(self.enclosure, Enclosure::Bracket { kind: T::OpenParen | T::OpenBracket, .. })
    }

    pub fn is_closed_bracket(&self) -> bool {
        matches!(self.enclosure, Enclosure::Bracket { closed: true, .. })
    }

    pub fn begin_statement(&mut self, head: T, is_item: bool) {
        let in_type = is_item && head != T::Dim;
        let awaits_block = (is_item && matches!(head, T::Graph | T::Test)).then_some(head);
        self.statement = Statement { head: Some(head), is_item, awaits_block, in_type, open_angles: 0 };
    }

    /// Tracks where types start and end, since `<` opens generics only in them.
    pub fn note(&mut self, kind: T) {
        let has_blocks = !self.is_group() && !self.holds_slots;
        let in_subscript = matches!(self.enclosure, Enclosure::Bracket { kind: T::OpenBracket, .. });
        let statement = &mut self.statement;
        match kind {
            T::OpenAngle => statement.open_angles += 1,
            T::CloseAngle => statement.open_angles -= 1,
            T::Colon if !in_subscript => statement.in_type = true,
            T::As | T::Arrow => statement.in_type = true,
            T::Assign if statement.is_item && statement.head == Some(T::Storage) => {}
            T::Assign | T::Requires | T::Pipe | T::Semicolon | T::FormatMiddle | T::FormatTail => {
                (statement.in_type, statement.open_angles) = (false, 0)
            }
            T::Comma if statement.open_angles == 0 => statement.in_type = self.holds_types,
            T::OpenBrace => (statement.in_type, statement.open_angles, statement.awaits_block) = (false, 0, None),
            T::If | T::Else | T::For | T::While if has_blocks && !statement.is_item => {
                statement.awaits_block = Some(kind);
            }
            _ => {}
        }
    }
}
