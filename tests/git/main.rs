//! Fetching and the cache, against real repositories: by path, and over HTTPS on loopback.

mod cache;
mod config;
mod history;
mod https;
mod logging;
mod program;
mod reading;
mod server;
mod world;
