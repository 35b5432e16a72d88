//! The `format` section.

use std::ops::RangeInclusive;

use super::options::Reader;
use super::{Report, keys};
use crate::project::yaml::Node;
use crate::{Error, Result};

/// How `format` lays out SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Style {
    /// The spaces in front of what stands under a keyword.
    pub(crate) pad: usize,
    /// The spaces in front of what stands between brackets.
    pub(crate) indent: usize,
    pub(crate) width: usize,
    pub(crate) leading_comma: bool,
    pub(crate) append_newline: bool,
    pub(crate) lower_case_functions: bool,
    /// The configuration asks for names in lower case, which `format` does not do.
    pub(crate) normalize: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            pad: 2,
            indent: 2,
            width: 80,
            leading_comma: false,
            append_newline: false,
            lower_case_functions: false,
            normalize: false,
        }
    }
}

impl Style {
    pub(crate) const STEPS: RangeInclusive<usize> = 0..=16;
    pub(crate) const WIDTHS: RangeInclusive<usize> = 1..=100_000;

    /// What is wrong here stops only `format`.
    pub(super) fn read(tree: &Node) -> Result<Self> {
        let mut report = Report::default();
        keys::allow_only(tree.get("format"), "`format`", keys::FORMAT, &mut report);
        let mut read = Reader { tree, report: &mut report };
        let default = Self::default();
        let cases = [("upper", false), ("lower", true), ("true", false), ("false", false)];
        read.flag("format.no_rewrite_casts");
        let style = Self {
            pad: read.number("format.pad", Self::STEPS).unwrap_or(default.pad),
            indent: read.number("format.indent", Self::STEPS).unwrap_or(default.indent),
            width: read.number("format.max_text_width", Self::WIDTHS).unwrap_or(default.width),
            leading_comma: read.flag("format.leading_comma").unwrap_or(false),
            append_newline: read.flag("format.append_newline").unwrap_or(false),
            lower_case_functions: read.choice("format.normalize_functions", &cases).unwrap_or(false),
            normalize: read.flag("format.normalize").unwrap_or(false),
        };
        Error::check(report.errors).map(|()| style)
    }
}
