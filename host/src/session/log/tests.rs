//! The log's drain and loader, with the recorder running on the CPU.
