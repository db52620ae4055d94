//! How much of a gradient gets to each part of a value.

use super::obstacle::Obstacle;

/// The best path from a result back to a value. Each variant overrules those above it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Passage {
    Unused,
    Blocked(Obstacle),
    Open,
    /// Open, but through what has no derivative, which is an error.
    Fatal(Obstacle),
}

/// A passage for each part of a value. A list has one for all its elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Demand {
    Whole(Passage),
    Slots(Vec<Demand>),
}

impl Passage {
    fn rank(&self) -> u8 {
        match self {
            Passage::Unused => 0,
            Passage::Blocked(_) => 1,
            Passage::Open => 2,
            Passage::Fatal(_) => 3,
        }
    }
}

impl Default for Demand {
    fn default() -> Demand {
        Demand::NOTHING
    }
}

impl Demand {
    pub const NOTHING: Demand = Demand::Whole(Passage::Unused);

    /// One slot's, in a record of `count`.
    pub fn slot_mut(&mut self, index: usize, count: usize) -> &mut Demand {
        match self {
            Demand::Slots(slots) => {
                slots.resize(count, Demand::NOTHING);
                &mut slots[index]
            }
            whole => {
                *whole = Demand::Slots(vec![whole.clone(); count]);
                whole.slot_mut(index, count)
            }
        }
    }

    pub fn slot(&self, index: usize) -> &Demand {
        match self {
            Demand::Slots(slots) => slots.get(index).unwrap_or(&Demand::NOTHING),
            whole => whole,
        }
    }

    /// The best passage to any of its parts.
    pub fn best(&self) -> &Passage {
        match self {
            Demand::Whole(passage) => passage,
            Demand::Slots(slots) => {
                slots.iter().map(Demand::best).max_by_key(|it| it.rank()).unwrap_or(&Passage::Unused)
            }
        }
    }

    /// Takes in one more use of the value. Gives whether that changed anything.
    pub fn add(&mut self, other: &Demand) -> bool {
        match (&mut *self, other) {
            (Demand::Whole(own), Demand::Whole(other)) => {
                let is_better = other.rank() > own.rank();
                if is_better {
                    *own = other.clone();
                }
                is_better
            }
            (Demand::Whole(_), Demand::Slots(slots)) => {
                *self = Demand::Slots(vec![self.clone(); slots.len()]);
                self.add(other)
            }
            (Demand::Slots(slots), _) => {
                slots.iter_mut().enumerate().fold(false, |changed, (index, slot)| slot.add(other.slot(index)) | changed)
            }
        }
    }

    /// What is left of it on the other side of `obstacle`.
    pub fn past(&self, obstacle: &Obstacle) -> Demand {
        match self {
            Demand::Slots(slots) => Demand::Slots(slots.iter().map(|slot| slot.past(obstacle)).collect()),
            Demand::Whole(Passage::Open) if obstacle.is_fatal() => Demand::Whole(Passage::Fatal(obstacle.clone())),
            Demand::Whole(Passage::Open | Passage::Fatal(_)) if !obstacle.is_fatal() => {
                Demand::Whole(Passage::Blocked(obstacle.clone()))
            }
            Demand::Whole(_) => self.clone(),
        }
    }
}
