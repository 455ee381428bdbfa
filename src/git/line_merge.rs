//! Git's three-way line merge.
