//! Finding things in a tree: `grep`, `glob` and `listdir`.
#![forbid(unsafe_code)]

mod glob;
mod grep;
mod listdir;
mod paging;
mod scope;
mod search;

use toolcell_sdk::prelude::*;

plugin![
    Tool::new("grep", grep::grep)
        .alias("-i", "ignore_case")
        .alias("-C", "context")
        .alias("-B", "before")
        .alias("-A", "after")
        .alias("head_limit", "max_results")
        .reads_workspace(),
    Tool::new("glob", glob::glob).reads_workspace(),
    Tool::new("listdir", listdir::listdir).reads_workspace(),
];
