//! The file tools as a pipeline's `Files` provider uses them.
