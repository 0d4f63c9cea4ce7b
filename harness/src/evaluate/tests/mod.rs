//! Judging, scheduling and resuming, through the real driver and the real store, with scripted steps on a virtual clock.

mod confirming;
mod orders;
mod scheduling;
mod script;
mod simulation;
mod streaming;
mod world;
