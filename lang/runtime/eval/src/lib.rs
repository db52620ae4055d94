//! Specialises, plans and executes the IR. Internal to cg, with no stable API.
//!
//! A function becomes a plan once its element types, and perhaps its sizes, are known. It is optimised for those,
//! and planning marks the last use of every value, which lets a kernel reuse a buffer or write in place.

mod assertion;
mod brake;
mod cache;
mod console;
mod external;
mod failure;
mod files;
mod held;
mod listing;
mod machine;
mod plan;
mod plot;
mod prepare;
mod run;
mod scalar;
mod schedule;
mod sizes;
mod value;
mod versions;
mod watch;

pub use brake::{Brake, Stopped};
pub use console::{Console, HostCall, Silent};
pub use failure::Failure;
pub use files::{load, load_known, load_named, save, save_named};
pub use listing::Listed;
pub use machine::{Machine, Options};
pub use plot::Plot;
pub use schedule::{Scheduled, schedule};
pub use value::{Value, index_of};
pub use watch::{Binding, Kernel, KernelCall, Watcher};
