//! JavaScript values, through the imports of Go's runtime. Each import takes a pointer to 8-byte slots, reads its
//! arguments from the second slot on, and writes its results after them.
//!
//! The host is <https://github.com/kptdev/kpt/blob/main/pkg/fn/runtime/jsglue.go>.

use std::sync::atomic::{AtomicPtr, Ordering};

type Frame = [u64; 9];
type Import = unsafe extern "C" fn(*mut Frame);

// `gojs` is missing in older releases of kpt.
#[link(wasm_import_module = "go")]
unsafe extern "C" {
    #[link_name = "runtime.resetMemoryDataView"]
    fn reset_memory_view(frame: *mut Frame);
    #[link_name = "syscall/js.stringVal"]
    fn string_val(frame: *mut Frame);
    #[link_name = "syscall/js.valueGet"]
    fn value_get(frame: *mut Frame);
    #[link_name = "syscall/js.valueSet"]
    fn value_set(frame: *mut Frame);
    #[link_name = "syscall/js.valueIndex"]
    fn value_index(frame: *mut Frame);
    #[link_name = "syscall/js.valueCall"]
    fn value_call(frame: *mut Frame);
    #[link_name = "syscall/js.valuePrepareString"]
    fn value_prepare_string(frame: *mut Frame);
    #[link_name = "syscall/js.valueLoadString"]
    fn value_load_string(frame: *mut Frame);
}

static CURRENT_FRAME: AtomicPtr<Frame> = AtomicPtr::new(std::ptr::null_mut());

/// Go's stack can move during a call, so the host asks where to put the results.
#[unsafe(no_mangle)]
extern "C" fn getsp() -> *mut Frame {
    CURRENT_FRAME.load(Ordering::Relaxed)
}

fn invoke(import: Import, arguments: &[u64]) -> Frame {
    let mut frame = Frame::default();
    frame[1..=arguments.len()].copy_from_slice(arguments);
    let pointer = &raw mut frame;
    CURRENT_FRAME.store(pointer, Ordering::Relaxed);
    // SAFETY: the frame is as large as the largest import needs, and callers keep what its addresses point at alive.
    // The host's view of the memory is stale if the memory has grown, so it is renewed first.
    unsafe {
        reset_memory_view(pointer);
        import(pointer);
    }
    frame
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// A number, or a reference boxed in a NaN.
#[derive(Clone, Copy)]
pub struct Value(u64);

impl Value {
    pub const GLOBAL: Self = Self::object(5);
    pub const GO: Self = Self::object(6);

    const fn object(id: u64) -> Self {
        Self((0x7FF8_0001 << 32) | id)
    }

    /// `number` must not be zero, since Go's encoding uses zero for `undefined`.
    pub fn number(number: f64) -> Self {
        Self(number.to_bits())
    }

    pub fn string(text: &str) -> Self {
        Self(invoke(string_val, &[address(text.as_ptr()), text.len() as u64])[3])
    }

    pub fn get(self, key: &str) -> Self {
        Self(invoke(value_get, &[self.0, address(key.as_ptr()), key.len() as u64])[4])
    }

    pub fn set(self, key: &str, value: Self) {
        invoke(value_set, &[self.0, address(key.as_ptr()), key.len() as u64, value.0]);
    }

    pub fn index(self, index: u64) -> Self {
        Self(invoke(value_index, &[self.0, index])[3])
    }

    pub fn call(self, method: &str, argument: Self) -> Self {
        let arguments = [argument.0];
        let frame = [self.0, address(method.as_ptr()), method.len() as u64, address(arguments.as_ptr()), 1, 1];
        Self(invoke(value_call, &frame)[7])
    }

    pub fn to_text(self) -> String {
        let [_, _, encoded, length, ..] = invoke(value_prepare_string, &[self.0]);
        let mut bytes = vec![0; length as usize];
        invoke(value_load_string, &[encoded, address(bytes.as_mut_ptr()), length, length]);
        String::from_utf8(bytes).unwrap_or_default()
    }
}
