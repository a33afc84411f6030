mod crash;
mod input;
mod rig;
mod search;
mod storage;
