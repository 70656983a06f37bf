//! One config on this device: where its files lie, and reading them.
