//! The store through its own interface, on both engines. The end-to-end tests compare it with Redis and MariaDB.

mod indexes;
mod items;
mod ranks;
mod rig;
mod storage;
