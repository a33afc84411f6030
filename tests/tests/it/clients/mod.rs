//! Unmodified client programs and applications, on the default plan.

mod applications;
mod tools;
mod wordpress;
