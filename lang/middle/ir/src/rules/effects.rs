//! What a node may do besides giving its outputs, which decides whether it can be dropped or moved.

use cg_types::{Extent, Shape};

use super::{Evident, Input};
use crate::Primitive;

/// Running out of memory is not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effects {
    /// It may run anywhere, or not at all.
    None,
    /// It succeeds because of the checks and conditions before it. It may run later or not at all, but no earlier.
    Guarded,
    MayFail,
    /// It prints or saves, may never end, or is to be kept as written.
    Observable,
}

impl Effects {
    /// Whether nothing would show that the node had run late, or never.
    pub fn is_silent(self) -> bool {
        self <= Effects::Guarded
    }

    pub fn none_if(is_safe: bool) -> Effects {
        if is_safe { Effects::None } else { Effects::MayFail }
    }

    pub fn guarded_if(is_checked: bool) -> Effects {
        if is_checked { Effects::Guarded } else { Effects::MayFail }
    }
}

/// A node whose effects are in question.
pub struct Site<'a> {
    pub primitive: &'a Primitive,
    /// Only constants have `contents`.
    pub inputs: &'a [Input],
    pub output: &'a Shape,
}

impl Site<'_> {
    /// Whether every obligation of its shape rule plainly holds.
    pub fn fits(&self) -> bool {
        Evident::proved(|solver| self.primitive.shape(self.inputs, solver)).is_some()
    }

    /// For a node whose last input gives sizes. Unless they are constants, only a check keeps them from being negative.
    pub fn of_sizes(&self, fits: bool) -> Effects {
        let is_constant = self.inputs.last().is_some_and(|sizes| sizes.contents.is_some());
        Effects::none_if(fits).max(if is_constant { Effects::None } else { Effects::Guarded })
    }

    /// Whether the checker has seen to these sizes. It may leave a `?` or a `..` for the kernel to refuse.
    pub fn are_checked(extents: &[Extent]) -> bool {
        extents.iter().flat_map(Extent::vars).all(|var| var.name.is_some())
    }

    pub fn inputs_are_checked(&self) -> bool {
        self.inputs.iter().all(|input| Site::are_checked(&input.shape.0))
    }
}
