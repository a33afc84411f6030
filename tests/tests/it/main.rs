//! The end-to-end tests, in one binary because each further one is another link.

mod harness;
