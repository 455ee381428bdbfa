//! Drives the real binary against real local git repositories, in an isolated home.

mod world;

mod add;
mod install;
mod links;
mod patches;
mod plugins;
mod resolve;
mod sync;
mod untrusted;
