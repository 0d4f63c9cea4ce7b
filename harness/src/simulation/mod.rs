//! Runs through the real driver, judges, store and history, with scripted steps on a virtual clock.
//! Unit tests and the replay benchmark use it. No command does.

mod bucket;
mod clock;
mod cluster;
mod executor;
mod planner;
mod script;
mod timeline;
mod world;

#[cfg(test)]
pub use bucket::Link;
#[cfg(test)]
pub use clock::Clock;
pub use cluster::{Cluster, ClusterRun, Machine};
pub use executor::{Script, Simulation};
#[cfg(test)]
pub use script::add_step;
pub use script::{Does, Turn};
pub use timeline::Timeline;
pub use world::{Package, World};
