//! Drives the real binary against real local git repositories, in an isolated home.

mod scene;
mod web;
mod whole;
mod world;

mod add;
mod adopt;
mod adopt_documents;
mod adopt_origin;
mod audit;
mod bash_import;
mod concurrency;
mod crashes;
mod diff;
mod dotfiles;
mod downloads;
mod faults;
mod harm;
mod hunks;
mod import;
mod install;
mod links;
mod lint;
mod moves;
mod patches;
mod plugins;
mod portable;
mod reference;
mod released;
mod resolve;
mod resync;
mod resync_apply;
mod resync_script;
mod resync_tools;
mod risk;

mod sources;
mod state;
mod sync;
mod undo;
mod untrusted;
mod walk;
