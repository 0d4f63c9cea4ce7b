//! The cryptography of HTTPS, which a process must choose before it makes a client.

pub fn choose_provider() {
    // Only the first call succeeds, and one is enough.
    #[expect(deprecated, reason = "the provider with post-quantum key exchange takes a minute to compile")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
