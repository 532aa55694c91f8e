//! `toolcell:plugin/sqlite`.

use std::sync::{Arc, Mutex};

use toolcell_sqlite::{AllowedDatabase, Bounds, Database, Gate};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::sqlite::{self, Access, Location, Rows, Value};
use super::Answer;
use super::types::Error;
use crate::call::Call;
use crate::instance::Instance;
use crate::lock;

super::bindings!(
    "import toolcell:plugin/sqlite@1.0.0;",
    { default: async | trappable },
    { "toolcell:plugin/sqlite.database": DatabaseHandle }
);

/// Each takes up to three descriptors, and a share of the memory that all of SQLite has.
const MAX_DATABASES: usize = 16;

pub struct DatabaseHandle(Arc<Mutex<Database>>);

pub(super) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    sqlite::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl Call {
    fn database_error(&self, error: toolcell_sqlite::Error) -> Error {
        use toolcell_sqlite::Error as Sqlite;
        let message = error.to_string();
        match error {
            Sqlite::Refused(refusal) => self.refuse(&refusal),
            Sqlite::File(error) => self.file_error(error),
            Sqlite::NotFound(_) => Error::NotFound(message),
            Sqlite::Duplicate(_) => Error::AlreadyExists(message),
            Sqlite::Invalid(_) => Error::Invalid(message),
            Sqlite::Limit(_) => Error::Limit(message),
            Sqlite::Damaged { .. } | Sqlite::System(_) => Error::Other(message),
        }
    }

    fn admit_database(
        &self,
        label: &str,
        location: Location,
        access: Access,
    ) -> Result<AllowedDatabase, Error> {
        let location = match location {
            Location::Shared => toolcell_sqlite::Location::Shared,
            Location::Workspace => toolcell_sqlite::Location::Workspace,
            Location::File(path) => toolcell_sqlite::Location::File(path),
        };
        let wanted = match access {
            Access::Read => toolcell_policy::Access::Read,
            Access::ReadWrite => toolcell_policy::Access::Write,
        };
        let gate = Gate {
            state: &self.runtime.state_directory,
            files: &self.files,
            is_dry_run: self.invocation.dry_run,
        };
        let allowed =
            gate.admit(label, &location, wanted).map_err(|error| self.database_error(error))?;
        if access == Access::ReadWrite {
            self.leave_transaction("write to a database")?;
        }
        self.monitor().reached(&format!("database {}", allowed.name()));
        Ok(allowed)
    }

    fn database_bounds(&self) -> Bounds {
        let monitor = self.invocation.monitor.clone();
        let is_stopped = Arc::new(move || monitor.stop_reason().is_some());
        Bounds { file_bytes: self.invocation.limits.staged_bytes, is_stopped }
    }

    /// SQLite looks at the deadline only between steps, and one step can be long. On a thread of its own
    /// it cannot hold up the call's end.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> toolcell_sqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        Ok(tokio::task::spawn_blocking(work).await?.map_err(|error| self.database_error(error)))
    }
}

impl Instance {
    async fn with_database<T: Send + 'static>(
        &mut self,
        handle: Resource<DatabaseHandle>,
        work: impl FnOnce(&Database) -> toolcell_sqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let (call, database) = (self.call()?.clone(), self.table.get(&handle)?.0.clone());
        call.aside(move || work(&lock(&database))).await
    }
}

fn from_guest(values: Vec<Value>) -> Vec<toolcell_sqlite::Value> {
    let convert = |value| match value {
        Value::Null => toolcell_sqlite::Value::Null,
        Value::Integer(number) => toolcell_sqlite::Value::Integer(number),
        Value::Real(number) => toolcell_sqlite::Value::Real(number),
        Value::Text(text) => toolcell_sqlite::Value::Text(text),
        Value::Blob(bytes) => toolcell_sqlite::Value::Blob(bytes),
    };
    values.into_iter().map(convert).collect()
}

fn to_guest(value: toolcell_sqlite::Value) -> Value {
    match value {
        toolcell_sqlite::Value::Null => Value::Null,
        toolcell_sqlite::Value::Integer(number) => Value::Integer(number),
        toolcell_sqlite::Value::Real(number) => Value::Real(number),
        toolcell_sqlite::Value::Text(text) => Value::Text(text),
        toolcell_sqlite::Value::Blob(bytes) => Value::Blob(bytes),
    }
}

impl sqlite::Host for Instance {}

impl sqlite::HostDatabase for Instance {
    async fn open(
        &mut self,
        label: String,
        location: Location,
        access: Access,
    ) -> Answer<Resource<DatabaseHandle>> {
        if self.table.iter_mut().filter(|held| held.is::<DatabaseHandle>()).count() >= MAX_DATABASES
        {
            let message = format!("a plugin may have {MAX_DATABASES} databases open at once");
            return Ok(Err(Error::Limit(message)));
        }
        let call = self.call()?.clone();
        let (allowed, bounds) = match call.admit_database(&label, location, access) {
            Ok(allowed) => (allowed, call.database_bounds()),
            Err(error) => return Ok(Err(error)),
        };
        let opened = call.aside(move || Database::open(allowed, bounds)).await?;
        Ok(opened.and_then(|database| self.lend(DatabaseHandle(Arc::new(Mutex::new(database))))))
    }

    async fn erase(&mut self, label: String, location: Location) -> Answer<()> {
        let call = self.call()?.clone();
        let bounds = call.database_bounds();
        match call.admit_database(&label, location, Access::ReadWrite) {
            Ok(allowed) => call.aside(move || Database::erase(allowed, bounds)).await,
            Err(error) => Ok(Err(error)),
        }
    }

    async fn query(
        &mut self,
        handle: Resource<DatabaseHandle>,
        sql: String,
        parameters: Vec<Value>,
    ) -> Answer<Rows> {
        let query = move |database: &Database| {
            let toolcell_sqlite::Rows { columns, values } =
                database.query(&sql, &from_guest(parameters))?;
            Ok(Rows { columns, values: values.into_iter().map(to_guest).collect() })
        };
        self.with_database(handle, query).await
    }

    async fn execute(
        &mut self,
        handle: Resource<DatabaseHandle>,
        sql: String,
        parameters: Vec<Value>,
    ) -> Answer<u64> {
        self.with_database(handle, move |database| database.execute(&sql, &from_guest(parameters)))
            .await
    }

    async fn execute_script(
        &mut self,
        handle: Resource<DatabaseHandle>,
        sql: String,
    ) -> Answer<()> {
        self.with_database(handle, move |database| database.execute_script(&sql)).await
    }

    async fn drop(&mut self, handle: Resource<DatabaseHandle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}
