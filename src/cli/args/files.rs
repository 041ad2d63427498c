//! The flags that say what to read and where to write.
