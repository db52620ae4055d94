//! Holds the fast paths to the reference path, and both to values that are known.

mod bytes;
mod channels;
mod elementwise;
mod fused;
mod indexing;
mod movement;
mod network;
mod products;
mod promotion;
mod reductions;
mod resources;
mod support;
mod windows;
