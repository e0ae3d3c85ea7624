//! Lets components from stock toolchains link, and grants them nothing.
//!
//! Each WASI function is defined from the type that the component itself imports it with, so every
//! 0.2 release fits. Most give the emptiest value of their result type.

use wasmtime::{
    StoreContextMut, bail,
    component::{
        Component, Linker, Resource, ResourceType, Type, Val,
        types::{ComponentFunc, ComponentItem},
    },
    ensure,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::instance::Guest;

/// Handles are kept in the host's memory, outside the plugin's limit.
const MAX_HANDLES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 1 << 16;
const WRITE_PERMIT: u64 = 4096;
const STDERR: u32 = 2;

/// Stands for every WASI resource.
struct Handle;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    /// Success, with nothing in it.
    Blank,
    /// The error case, where there is one.
    Refusal,
    /// Success, with this for each number and handle in it.
    Number(u64),
    Print,
    RandomBytes,
    AllReady,
    Exit,
}

impl Answer {
    fn to(interface: &str, function: &str) -> Self {
        let (package, _) = interface.split_once('/').unwrap_or_default();
        match (package, function.rsplit('.').next().unwrap_or_default()) {
            ("cli", "exit" | "exit-with-code") => Self::Exit,
            ("cli", "get-stderr") => Self::Number(STDERR.into()),
            ("cli", _) => Self::Blank,
            // Go's runtime takes a clock at zero for a broken one.
            ("clocks", _) | ("io", "ready") => Self::Number(1),
            ("io", "poll") => Self::AllReady,
            ("io", "check-write") => Self::Number(WRITE_PERMIT),
            ("io", "write" | "blocking-write-and-flush") => Self::Print,
            ("io", "flush" | "blocking-flush") => Self::Blank,
            // The same at every call, or a result would depend on what the instance saw before.
            ("random", "get-random-bytes" | "get-insecure-random-bytes") => Self::RandomBytes,
            ("random", _) => Self::Number(xxh3_64(&[])),
            _ => Self::Refusal,
        }
    }
}

pub fn define_imports(linker: &mut Linker<Guest>, component: &Component) -> wasmtime::Result<()> {
    let engine = component.engine();
    for (import, found) in component.component_type().imports(engine) {
        let (Some(interface), ComponentItem::ComponentInstance(items)) =
            (import.strip_prefix("wasi:"), found.ty)
        else {
            continue;
        };
        let mut defined = linker.instance(import)?;
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    defined.resource(name, ResourceType::host::<Handle>(), |mut store, _| {
                        store.data_mut().handles = store.data().handles.saturating_sub(1);
                        Ok(())
                    })?
                }
                ComponentItem::ComponentFunc(_) => {
                    let answer = Answer::to(interface, name);
                    defined.func_new(name, move |mut store, function, arguments, results| {
                        call(&mut store, answer, &function, arguments, results)
                    })?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn call(
    store: &mut StoreContextMut<'_, Guest>,
    answer: Answer,
    function: &ComponentFunc,
    arguments: &[Val],
    results: &mut [Val],
) -> wasmtime::Result<()> {
    let mut receiver = None;
    for argument in arguments {
        receiver = receiver.or(release(store, argument)?);
    }
    match (answer, arguments, &mut *results) {
        (Answer::Exit, ..) => bail!("it called exit"),
        (Answer::RandomBytes, &[Val::U64(count)], [result]) => {
            ensure!(count <= MAX_RANDOM_BYTES, "it asked for {count} random bytes at once");
            let bytes = (0..count).map(|at| Val::U8(xxh3_64(&at.to_le_bytes()) as u8));
            *result = Val::List(bytes.collect());
            return Ok(());
        }
        (Answer::AllReady, [Val::List(pollables)], [result]) => {
            *result = Val::List((0..pollables.len() as u32).map(Val::U32).collect());
            return Ok(());
        }
        (Answer::Print, [_, Val::List(text)], _) => {
            let bytes = text.iter().filter_map(|byte| match byte {
                Val::U8(byte) => Some(*byte),
                _ => None,
            });
            store.data_mut().log.print(bytes, receiver == Some(STDERR));
        }
        _ => {}
    }
    for (result, wanted) in results.iter_mut().zip(function.results()) {
        *result = value(store, answer, &wanted)?;
    }
    Ok(())
}

/// Lets go of the handles in an argument, as wasmtime demands. Gives its number if it is one.
fn release(store: &mut StoreContextMut<'_, Guest>, value: &Val) -> wasmtime::Result<Option<u32>> {
    match value {
        Val::Resource(handle) => Ok(Some(handle.try_into_resource::<Handle>(store)?.rep())),
        Val::Option(Some(inner)) => release(store, inner),
        Val::List(items) => {
            items.iter().try_for_each(|item| release(store, item).map(drop)).map(|()| None)
        }
        _ => Ok(None),
    }
}

fn value(
    store: &mut StoreContextMut<'_, Guest>,
    answer: Answer,
    wanted: &Type,
) -> wasmtime::Result<Val> {
    let number = if let Answer::Number(number) = answer { number } else { 0 };
    let mut payload = |wanted: Option<Type>| {
        wanted.map(|wanted| value(store, answer, &wanted).map(Box::new)).transpose()
    };
    Ok(match wanted {
        Type::Bool => Val::Bool(number != 0),
        Type::U32 => Val::U32(number as u32),
        Type::U64 => Val::U64(number),
        Type::S32 => Val::S32(0),
        Type::S64 => Val::S64(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Result(result) if answer == Answer::Refusal => {
            Val::Result(Err(payload(result.err())?))
        }
        Type::Result(result) => Val::Result(Ok(payload(result.ok())?)),
        Type::Enum(cases) => {
            Val::Enum(cases.names().min_by_key(|name| !is_denial(name)).unwrap_or_default().into())
        }
        Type::Variant(variant) => match variant.cases().min_by_key(|case| !is_denial(case.name)) {
            Some(case) => Val::Variant(case.name.into(), payload(case.ty)?),
            None => bail!("a variant has no case"),
        },
        Type::Tuple(tuple) => {
            let items = tuple.types().map(|item| value(store, answer, &item));
            Val::Tuple(items.collect::<wasmtime::Result<_>>()?)
        }
        Type::Record(record) => {
            let fields = (record.fields())
                .map(|field| Ok((field.name.to_owned(), value(store, answer, &field.ty)?)));
            Val::Record(fields.collect::<wasmtime::Result<_>>()?)
        }
        Type::Own(_) => {
            store.data_mut().handles += 1;
            ensure!(store.data().handles <= MAX_HANDLES, "it holds over {MAX_HANDLES} handles");
            Val::Resource(Resource::<Handle>::new_own(number as u32).try_into_resource_any(store)?)
        }
        _ => bail!("it called a WASI function that plugins are not given"),
    })
}

/// How files, sockets, HTTP and streams each say no.
fn is_denial(case: &str) -> bool {
    matches!(case, "access" | "access-denied" | "HTTP-request-denied" | "closed")
}
