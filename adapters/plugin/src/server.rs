//! The plugin's side: it keeps the objects that handles stand for, and answers requests.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Serialize;
use sqlweir_core::adapter::{Adapter, Canceller, Connection, Driver};
use sqlweir_core::{Error, ErrorKind, Result};

use crate::abi::{Buffer, Header, Table, VERSION};
use crate::protocol::{AdapterCall, AdapterFacts, ConnectionCall, DRIVER, DriverCall, DriverFacts, Reply, Request};

type MakeDriver = fn() -> Arc<dyn Driver>;

static TABLE: Table = Table {
    header: Header { version: VERSION, size: size_of::<Table>() as u32 },
    call: Some(call),
    free_buffer: Some(free_buffer),
};
static MAKE_DRIVER: OnceLock<MakeDriver> = OnceLock::new();
static OBJECTS: Mutex<BTreeMap<u64, Object>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// While a request is being answered on this thread: the report of its panic, which is empty until there is one.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

#[derive(Clone)]
enum Object {
    Adapter(Arc<dyn Adapter>),
    Connection(Arc<Mutex<Box<dyn Connection>>>),
    Canceller(Canceller),
}

/// What [`export!`](crate::export) expands to. The driver is made by the first request, where a panic is caught.
pub fn serve(make_driver: MakeDriver) -> &'static Table {
    if MAKE_DRIVER.set(make_driver).is_ok() {
        // The library has its own copy of `std`, so the host's hook is untouched.
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let note = |slot: &RefCell<Option<String>>| {
                let place = panic.location().map(|place| format!(" (at {place})")).unwrap_or_default();
                let text = format!("{}{place}", panic.payload_as_str().unwrap_or("no message"));
                slot.borrow_mut().as_mut().map(|report| *report = text)
            };
            if PANIC.try_with(note).ok().flatten().is_none() {
                print(panic);
            }
        }));
    }
    &TABLE
}

#[expect(unsafe_code, reason = "the request arrives as a pointer")]
unsafe extern "C" fn call(handle: u64, request: *const u8, length: usize) -> Buffer {
    // SAFETY: the ABI has the host pass `length` readable bytes, which outlive the call.
    let request = unsafe { std::slice::from_raw_parts(request, length) };
    // The slot is gone if the host releases an object while its thread is ending.
    let swap = |report| PANIC.try_with(|slot| slot.replace(report)).ok().flatten();
    swap(Some(String::new()));
    let outcome = panic::catch_unwind(|| answer(handle, request));
    let report = swap(None).unwrap_or_default();
    let reply = Box::into_raw(outcome.unwrap_or_else(|_| encode(&Reply::<()>::Panic(report))).into_boxed_slice());
    Buffer { data: reply.cast(), length: reply.len() }
}

#[expect(unsafe_code, reason = "the reply comes back as a pointer")]
unsafe extern "C" fn free_buffer(buffer: Buffer) {
    // SAFETY: the ABI has the host return each buffer that `call` made, once and unchanged.
    drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.data, buffer.length)) });
}

fn answer(handle: u64, request: &[u8]) -> Vec<u8> {
    static MADE: OnceLock<Arc<dyn Driver>> = OnceLock::new();
    // The decoder's message is dropped: it could quote a secret.
    let Ok(request) = serde_json::from_slice(request) else { return encode(&Reply::<()>::NotUnderstood) };
    let object = objects().get(&handle).cloned();
    match (request, object, MAKE_DRIVER.get()) {
        (Request::Driver(call), _, Some(make)) if handle == DRIVER => answer_driver(&**MADE.get_or_init(make), call),
        (Request::Adapter(call), Some(Object::Adapter(adapter)), _) => answer_adapter(&*adapter, call),
        (Request::Connection(call), Some(Object::Connection(connection)), _) => match connection.lock() {
            Ok(mut connection) => answer_connection(&mut **connection, call),
            Err(_) => fail(ErrorKind::Connection, "the session ended with a panic in its plugin"),
        },
        (Request::Cancel, Some(Object::Canceller(cancel)), _) => {
            cancel();
            reply(Ok(()))
        }
        (Request::Release, Some(object), _) => {
            objects().remove(&handle);
            // The last reference goes only now, so that a slow or panicking drop holds no lock.
            drop(object);
            reply(Ok(()))
        }
        _ => fail(ErrorKind::Other, &format!("the plugin has no object {handle} that takes this request")),
    }
}

fn answer_driver(driver: &dyn Driver, call: DriverCall) -> Vec<u8> {
    match call {
        DriverCall::Describe => {
            reply(Ok(DriverFacts { name: driver.name().into(), capabilities: driver.capabilities() }))
        }
        DriverCall::Open(settings) => reply(driver.open(&settings).map(|adapter| AdapterFacts {
            dialect: adapter.dialect().clone(),
            capabilities: adapter.capabilities().clone(),
            default_catalog: adapter.default_catalog().map(Into::into),
            handle: keep(Object::Adapter(adapter)),
        })),
    }
}

fn answer_adapter(adapter: &dyn Adapter, call: AdapterCall) -> Vec<u8> {
    match call {
        AdapterCall::Connect(access) => {
            reply(adapter.connect(access).map(|connection| keep(Object::Connection(Arc::new(connection.into())))))
        }
        AdapterCall::Statements(operation) => reply(adapter.statements(&operation)),
        AdapterCall::CheckStorage(storage) => reply(adapter.check_storage(&storage)),
        AdapterCall::Suspend => reply(adapter.suspend()),
    }
}

fn answer_connection(connection: &mut dyn Connection, call: ConnectionCall) -> Vec<u8> {
    match call {
        ConnectionCall::Execute(statement) => reply(connection.execute(&statement)),
        ConnectionCall::Query(query) => reply(connection.query(&query)),
        ConnectionCall::Describe(query) => reply(connection.describe(&query)),
        ConnectionCall::Schemas(names) => reply(connection.schemas(&names)),
        ConnectionCall::Dependents(objects) => reply(connection.dependents(&objects)),
        ConnectionCall::ChangeMarker(table) => reply(connection.change_marker(&table)),
        ConnectionCall::Indexes(table) => reply(connection.indexes(&table)),
        ConnectionCall::Apply(operations) => reply(connection.apply(&operations)),
        ConnectionCall::ApplyAtomically(operations) => reply(connection.apply_atomically(&operations)),
        ConnectionCall::Load { table, columns, rows } => reply(connection.load(&table, &columns, &rows)),
        ConnectionCall::Begin(purpose) => reply(connection.begin(purpose)),
        ConnectionCall::Commit => reply(connection.commit()),
        ConnectionCall::Rollback => reply(connection.rollback()),
        ConnectionCall::SetTask(task) => reply(connection.set_task(&task)),
        ConnectionCall::ChangeRows(operation) => reply(connection.change_rows(&operation)),
        ConnectionCall::NextBatch => reply(connection.next_batch()),
        ConnectionCall::PrepareChange(operation) => reply(connection.prepare_change(&operation)),
        ConnectionCall::RunPrepared => reply(connection.run_prepared()),
        ConnectionCall::SettleChange { table, ticket } => reply(connection.settle_change(&table, &ticket)),
        ConnectionCall::TakeBytesProcessed => reply(Ok(connection.take_bytes_processed())),
        ConnectionCall::TakeQueryId => reply(Ok(connection.take_query_id())),
        ConnectionCall::TryLock(name) => reply(connection.try_lock(&name)),
        ConnectionCall::Unlock(name) => reply(connection.unlock(&name)),
        ConnectionCall::Canceller => reply(Ok(connection.canceller().map(|cancel| keep(Object::Canceller(cancel))))),
    }
}

fn objects() -> MutexGuard<'static, BTreeMap<u64, Object>> {
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep(object: Object) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(DRIVER + 1);
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    objects().insert(handle, object);
    handle
}

fn fail(kind: ErrorKind, message: &str) -> Vec<u8> {
    reply::<()>(Err(Error::new(kind, message)))
}

fn reply<T: Serialize>(outcome: Result<T>) -> Vec<u8> {
    encode(&outcome.map_or_else(Reply::Error, Reply::Ok))
}

/// The host reports an empty reply as one that it cannot read.
fn encode<T: Serialize>(reply: &Reply<T>) -> Vec<u8> {
    serde_json::to_vec(reply).unwrap_or_default()
}
