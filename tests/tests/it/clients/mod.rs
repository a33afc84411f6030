//! Unmodified client programs and applications, on the default plan.

mod tools;
mod wordpress;
