//! Two people's branches of one harness, merged by git.
