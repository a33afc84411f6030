//! Every limit of a plan, and the error that enforces it.

mod bans;
mod corrections;
mod hidden;
mod jobs;
mod prejudge;
mod rates;
mod runaways;
pub mod shop;
mod sizes;
mod throttle;
mod time_sum;
