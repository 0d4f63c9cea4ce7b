//! The variables of this machine that a container with a network gets.

use url::{Host, Url};

use super::Container;

const PROXIES: [&str; 5] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];

/// They are no part of its description, so they reach no key and no store.
pub fn inherited_variables(container: &Container) -> Vec<(String, String)> {
    if !container.limits.network {
        return Vec::new();
    }
    let proxies = PROXIES.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
    let names = proxies.chain(container.inherits.iter().cloned());
    let variables = names.filter_map(|name| Some((std::env::var(&name).ok()?, name)));
    let usable = variables.filter(|(value, name)| name.eq_ignore_ascii_case("no_proxy") || !is_on_loopback(value));
    usable.map(|(value, name)| (name, value)).collect()
}

/// A container has a loopback of its own, so such a server is out of its reach.
fn is_on_loopback(server: &str) -> bool {
    let address = server.split_once("://").map_or(server, |(_, address)| address);
    Url::parse(&format!("http://{address}")).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
