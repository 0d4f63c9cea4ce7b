//! What must hold for every log.
