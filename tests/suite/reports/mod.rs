//! `report`, `export` and `diff`, on capture files, and what other programs make of the exports.

mod cli;
mod fixture;
mod page;
mod perfetto;
