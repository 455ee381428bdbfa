//! The text of an update's pull request.
