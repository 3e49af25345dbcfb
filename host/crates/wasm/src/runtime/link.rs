//! Decides what a plugin's imports lead to.

use anyhow::{Context, Result, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::types::{ComponentInstance, ComponentItem};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker, ResourceType};

use super::guest::Guest;
use super::timers;
use crate::bindings::agent::Agent;
use crate::limits::RESOURCE_KINDS;
use crate::world::World;

/// The parts of WASI 0.2 that are linked, inert. Functions from its other packages trap.
const INERT_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

pub fn link<T>(
    component: &Component,
    world: World,
    find_exports: impl FnOnce(InstancePre<Guest>) -> wasmtime::Result<T>,
) -> Result<T> {
    let linked = linker_for(component, world)?.instantiate_pre(component);
    linked
        .and_then(find_exports)
        .map_err(anyhow::Error::from)
        .context(
            "it does not fit proctor:eval@1.1.0 and WASI 0.2; rebuild it against this Proctor's \
         interface, or upgrade Proctor",
        )
}

fn linker_for(component: &Component, world: World) -> Result<Linker<Guest>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    timers::add_to_linker(&mut linker)?;
    if world == World::Agent {
        Agent::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    }

    let mut resources = Vec::new();
    for (name, import) in component.component_type().imports(engine) {
        let unversioned = name.split('@').next().unwrap_or(name);
        let (package, _) = unversioned.split_once('/').unwrap_or_default();
        match (package.split_once(':'), import.ty) {
            (Some(("proctor", "eval")), ComponentItem::ComponentInstance(items)) => {
                // An SDK that serves both worlds makes a grader import the agent's types.
                let mut items = items.exports(engine).map(|(_, item)| item.ty);
                if world == World::Grader
                    && items.any(|item| !matches!(item, ComponentItem::Type(_)))
                {
                    bail!("it imports {name}, and a grader has no capabilities");
                }
            }
            (Some(("wasi", package)), ComponentItem::ComponentInstance(items)) => {
                let new = new_resources(engine, &items, &mut resources)?;
                if !INERT_PACKAGES.contains(&package) {
                    link_to_traps(&mut linker, name, &items, &new)?;
                }
            }
            // A world's `use` of a type shows as an import.
            (None, ComponentItem::Type(_)) => {}
            _ => bail!("it imports {name}; a plugin may import only proctor:eval and WASI"),
        }
    }
    Ok(linker)
}

/// The resources that an interface defines, as against those that it takes from an earlier one.
fn new_resources(
    engine: &Engine,
    interface: &ComponentInstance,
    seen: &mut Vec<ResourceType>,
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (name, item) in interface.exports(engine) {
        if let ComponentItem::Resource(resource) = item.ty
            && !seen.contains(&resource)
        {
            ensure!(
                seen.len() < RESOURCE_KINDS,
                "it imports more than {RESOURCE_KINDS} kinds of resource"
            );
            seen.push(resource);
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// Some toolchains import `wasi:http` whether or not the program uses it.
fn link_to_traps(
    linker: &mut Linker<Guest>,
    name: &str,
    interface: &ComponentInstance,
    resources: &[String],
) -> Result<()> {
    let engine = &linker.engine().clone();
    let mut instance = linker.instance(name)?;
    for resource in resources {
        instance.resource(resource, ResourceType::host::<()>(), |_, _| Ok(()))?;
    }
    for (function, item) in interface.exports(engine) {
        if let ComponentItem::ComponentFunc(_) = item.ty {
            let denial = format!("denied: a plugin has no {name}; it may use proctor:eval alone");
            instance.func_new(function, move |_, _, _, _| wasmtime::bail!("{denial}"))?;
        }
    }
    Ok(())
}
