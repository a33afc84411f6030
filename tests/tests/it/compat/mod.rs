//! A client must not be able to tell that it shares backend connections.
//!
//! `a` and `b` are clients of one tenant, and `t` holds (1,10), (2,20), (3,30). The expected values are a
//! plain server's: `FAIRGATE_TEST_DIRECT=1` runs the tests against one to prove it.

mod bytes;
mod capabilities;
mod case;
mod commands;
mod crowd;
mod failure;
mod framing;
mod held_state;
mod identity;
mod kill;
mod leftovers;
mod login;
mod prepared;
mod server_facts;
mod session_state;
