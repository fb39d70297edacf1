//! The buses of this process, by name and by folder.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex};

use super::config::Config;
use super::host::{Host, new_broker};
use super::store::Store;
use super::{Port, writer};
use crate::amqp::{Condition, condition};
use crate::error::{ErrorKind, Result, error};
use crate::net::{PerProcess, system_error};
use crate::statistics::BusStatistics;

static REGISTRY: PerProcess<Registry> = PerProcess::new();

#[derive(Default)]
struct Registry {
    named: Mutex<HashMap<String, Bus>>,
    /// An entry with no bus is a folder that is being opened or released.
    folders: Mutex<HashMap<PathBuf, Weak<Life>>>,
    folder_changed: Condvar,
}

fn registry() -> Result<&'static Registry> {
    REGISTRY.get_or_try_init(|| Ok(Registry::default()))
}

/// A bus in this process. Clones are the same bus.
#[derive(Clone)]
pub struct Bus(Arc<Life>);

/// Lasts as long as a bus has users.
struct Life {
    host: Arc<Host>,
    writer: Mutex<Option<JoinHandle<Result<()>>>>,
    /// Dropped after the writer has finished.
    claim: Option<Claim>,
}

/// A folder's entry in the registry.
struct Claim(&'static Registry, PathBuf);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.folders.lock().remove(&self.1);
        self.0.folder_changed.notify_all();
    }
}

impl Bus {
    /// The bus in memory that has this name, which lasts until it is [destroyed](Self::destroy).
    pub fn named(name: &str) -> Result<Self> {
        let mut named = registry()?.named.lock();
        if let Some(bus) = named.get(name) {
            return Ok(bus.clone());
        }
        let bus = Self(Arc::new(Life {
            host: Host::new(new_broker(false)?)?,
            writer: Mutex::new(None),
            claim: None,
        }));
        named.insert(name.into(), bus.clone());
        Ok(bus)
    }

    /// Ends the bus in memory that has this name, if any, with its messages and its connections.
    pub fn destroy(name: &str) {
        let bus = registry()
            .ok()
            .and_then(|registry| registry.named.lock().remove(name));
        if let Some(bus) = bus {
            bus.0.stop("the bus was destroyed");
        }
    }

    /// The durable bus in a folder, which is made if need be. When its last user has gone, all is
    /// synced and the folder is released.
    pub fn open(dir: &Path) -> Result<Self> {
        let context = format!("the store in {} cannot be opened", dir.display());
        Self::find_or_load(dir).map_err(|cause| cause.context(context))
    }

    fn find_or_load(dir: &Path) -> Result<Self> {
        let dir = fs::create_dir_all(dir).and_then(|()| dir.canonicalize());
        let dir = dir.map_err(|cause| error!(Storage, "{cause}"))?;
        let registry = registry()?;
        let mut folders = registry.folders.lock();
        while let Some(entry) = folders.get(&dir) {
            match entry.upgrade() {
                Some(life) => return Ok(Self(life)),
                None => registry.folder_changed.wait(&mut folders),
            }
        }
        folders.insert(dir.clone(), Weak::new());
        drop(folders);
        let claim = Claim(registry, dir.clone());

        let mut store = Store::open(&dir)?;
        let mut broker = new_broker(true)?;
        broker.recover(&mut store)?;
        let host = Host::new(broker)?;
        let (thread, served) = (
            thread::Builder::new().name("ferrymq-store".into()),
            host.clone(),
        );
        let writer = thread
            .spawn(move || writer::run(&served, store))
            .map_err(system_error)?;
        let life = Arc::new(Life {
            host,
            writer: Mutex::new(Some(writer)),
            claim: Some(claim),
        });
        registry.folders.lock().insert(dir, Arc::downgrade(&life));
        registry.folder_changed.notify_all();
        Ok(Self(life))
    }

    /// Takes its limits and policies from a TOML file, in place of those it had.
    pub fn configure(&self, path: &Path) -> Result<()> {
        let config = Config::read(path)?;
        self.host()?.enter(|state| state.broker.configure(config));
        Ok(())
    }

    /// Connects a client in this process. `notify` is called, on any thread, when frames come for
    /// it that its last [exchange](Port::exchange) did not get; once, until the next exchange.
    pub fn connect(&self, notify: Box<dyn Fn() + Send + Sync>) -> Port {
        Port::new(self.clone(), notify.into())
    }

    /// Fails if the bus has stopped, as it does when its store breaks.
    pub fn check(&self) -> Result<()> {
        let state = self.host()?.state.lock();
        state
            .broker
            .stopped()
            .map_or(Ok(()), |cause| Err(cause.to_error(ErrorKind::Disposed)))
    }

    /// Fails as [`Self::check`] does, and also while its store cannot be written.
    pub fn check_health(&self) -> Result<()> {
        self.check()?;
        match self.host()?.state.lock().broker.is_store_troubled() {
            true => Err(error!(Storage, "the store cannot be written")),
            false => Ok(()),
        }
    }

    /// All its queues and subscriptions, whatever anyone's rights.
    pub fn statistics(&self) -> Result<BusStatistics> {
        Ok(self.host()?.enter(|state| state.broker.statistics(None)))
    }

    /// Stops the bus for all its users, and says whether everything reached the disk.
    pub fn close(&self) -> Result<()> {
        self.host()?;
        self.0.close()
    }

    #[inline]
    pub(super) fn host(&self) -> Result<&Host> {
        match self.0.host.is_inherited() {
            true => Err(error!(
                Forked,
                "the bus was inherited through fork, and is the parent's"
            )),
            false => Ok(&self.0.host),
        }
    }
}

impl Life {
    fn stop(&self, cause: &str) {
        let cause = Condition::new(condition::CONNECTION_FORCED, cause);
        self.host.enter(|state| state.broker.stop(cause));
        self.host.store_bell.notify_one();
    }

    fn close(&self) -> Result<()> {
        self.stop("the bus was stopped");
        let mut writer = self.writer.lock();
        let panicked = |_| Err(error!(Internal, "the store's thread panicked"));
        writer
            .take()
            .map_or(Ok(()), |writer| writer.join().unwrap_or_else(panicked))
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        if self.host.is_inherited() {
            std::mem::forget((
                self.host.clone(),
                self.writer.get_mut().take(),
                self.claim.take(),
            ));
        } else {
            // The store's thread has logged any failure.
            let _ = self.close();
        }
    }
}
