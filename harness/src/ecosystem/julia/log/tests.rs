//! Whole logs, from bytes to outcomes.
