//! The end-to-end tests, in one binary because each further one is another link.

mod accounts;
mod answers;
mod batches;
mod clients;
mod compat;
mod console;
mod differential;
mod harness;
mod kv;
mod limits;
mod logs;
mod malformed;
mod metrics;
mod outage;
mod pool;
mod replay;
mod separation;
mod serve;
mod share;
mod study;
mod takeover;
mod tenants;
mod transcript;
mod transport;
