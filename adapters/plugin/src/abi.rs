//! The C types that a plugin and its host share.

/// Changes only when a host and a plugin of the version before could misunderstand each other.
pub(crate) const VERSION: u32 = 1;

/// What `sqlweir_plugin` returns. Fields are only ever added at the end, and `size` tells which are there.
#[repr(C)]
pub struct Table {
    pub(crate) header: Header,
    pub(crate) call: Option<unsafe extern "C" fn(handle: u64, request: *const u8, length: usize) -> Buffer>,
    pub(crate) free_buffer: Option<unsafe extern "C" fn(Buffer)>,
}

/// The start of the table, in every version.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) size: u32,
}

/// A reply. The plugin allocates it, and frees it when the host passes it to `free_buffer`.
#[repr(C)]
pub(crate) struct Buffer {
    pub(crate) data: *mut u8,
    pub(crate) length: usize,
}
