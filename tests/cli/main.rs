//! Drives the real binary against real local git repositories, in an isolated home.

mod world;

mod add;
mod audit;
mod diff;
mod install;
mod links;
mod lint;
mod patches;
mod plugins;
mod resolve;
mod risk;
mod sync;
mod untrusted;
