//! The released version beside this one. What worked with it must go on working.

mod storage;
