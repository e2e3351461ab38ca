//! Faults of the machine and of what canaryd depends on. None may lose anything or blame a target.

mod disk;
mod name_server;
mod pause;
mod shortage;
