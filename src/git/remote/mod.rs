//! Upstream repositories, fetched into the cache.
