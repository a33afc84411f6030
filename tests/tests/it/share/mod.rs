//! Layer 4 on a real server. These tests check who is held back; `make bench` measures what that achieves.

mod crowd;
mod disguises;
mod queue;
mod stalls;
