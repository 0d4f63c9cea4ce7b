//! The arguments that concern the store and its remote.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

/// The configuration from which a command takes only the store's settings.
#[derive(Args)]
pub struct StoreConfig {
    /// A configuration whose [store] names the remote
    #[arg(long, short, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// The arguments of `gc`.
#[derive(Args)]
pub struct Gc {
    /// The size to get the store under
    #[arg(long, value_name = "SIZE", default_value = "50GiB")]
    pub max_size: ByteSize,
    /// The size to get the remote under, if there is one
    #[arg(long, value_name = "SIZE", default_value = "500GiB")]
    pub max_remote_size: ByteSize,
    #[command(flatten)]
    pub store: StoreConfig,
    /// Only say what would be removed
    #[arg(long)]
    pub dry_run: bool,
}
