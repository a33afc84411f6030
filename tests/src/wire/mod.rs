//! A blocking MySQL client that shows and controls what drivers hide: capability flags, packets, sequence
//! numbers and status bits. It shares no code with the gateway, so that one mistake cannot hide another.

mod answer;
mod client;
mod link;
mod login;
mod packet;
mod statement;

pub use answer::{Answer, Column, End, Row};
pub use client::{Client, Protocol};
pub use login::{Greeting, Login};
pub use mysql_common::constants::{CapabilityFlags as Capability, Command, StatusFlags as Status};
pub use packet::{Error, MAX_PAYLOAD, Packets, Result, ServerError, frame};
pub use statement::{Execute, Param, Statement};
