//! Drives the real binary against real local git repositories, in an isolated home.

mod world;

mod sync;
