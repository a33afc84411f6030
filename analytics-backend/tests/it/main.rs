mod crash;
mod input;
mod queries;
mod rig;
mod search;
mod storage;
