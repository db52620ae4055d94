//! The API, as a host uses it.

mod calls;
mod components;
mod diagnostics;
mod gradients;
mod storages;
mod support;
mod threads;
mod types;
