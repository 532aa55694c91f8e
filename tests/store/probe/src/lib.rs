//! A stranger's plugin for the tests, which passes its arguments to `sqlite` and `native`.
#![forbid(unsafe_code)]

use toolcell_sdk::native::{self, Architecture, Parser};
use toolcell_sdk::prelude::*;
use toolcell_sdk::sqlite::{Access, Database, FromValue, Location, Schema, Value};

plugin![Tool::new("sql", sql), Tool::new("parse", parse), Tool::new("decode", decode)];

/// Run statements, and show the rows of the last.
#[derive(Deserialize, JsonSchema)]
struct Sql {
    statements: Vec<String>,
    /// For the last statement
    #[serde(default)]
    parameters: Vec<String>,
    label: Option<String>,
    /// `workspace`, or a path
    location: Option<String>,
    #[serde(default)]
    read: bool,
    /// How many of the schema's migrations this tool is to know
    schema: Option<usize>,
    /// Run the last statement for each set of parameters, and count the changes
    #[serde(default)]
    execute: bool,
    /// How many more times to have the database open
    #[serde(default)]
    more: usize,
}

struct Shown(String);

impl FromValue for Shown {
    fn from_value(value: Value) -> Option<Self> {
        Some(Self(match value {
            Value::Null => "null".to_owned(),
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Text(text) => text,
            Value::Blob(bytes) => format!("{bytes:?}"),
        }))
    }
}

fn sql(args: Sql) -> Result<String> {
    const MIGRATIONS: &[&str] = &[
        "CREATE TABLE a (x); INSERT INTO a VALUES (1)",
        "ALTER TABLE a ADD y DEFAULT 2",
        "DELETE FROM a; nonsense",
    ];
    let location = match args.location.as_deref() {
        None => Location::Shared,
        Some("workspace") => Location::Workspace,
        Some(path) => Location::File(path.to_owned()),
    };
    let access = if args.read { Access::Read } else { Access::ReadWrite };
    let open = || Database::open(args.label.as_deref().unwrap_or("scratch"), &location, access);
    let database = open()?;
    let _more = (0..args.more).map(|_| open()).collect::<Result<Vec<_>>>()?;
    if let Some(known) = args.schema {
        Schema { name: "test database", application_id: 7, migrations: &MIGRATIONS[..known] }
            .migrate(&database)?;
    }
    let Some((last, earlier)) = args.statements.split_last() else { bail!("no statements") };
    earlier.iter().try_for_each(|statement| database.execute_script(statement))?;
    let parameters: Vec<Value> = args.parameters.into_iter().map(Value::Text).collect();
    if args.execute {
        return Ok(database.execute(last, &parameters)?.to_string());
    }
    let rows = database.query(last, &parameters, |row| {
        Ok(std::iter::from_fn(|| row.take::<Shown>().ok())
            .map(|shown| shown.0)
            .collect::<Vec<_>>()
            .join("|"))
    })?;
    Ok(format!("[{}]", rows.join(" ")))
}

/// Show the nodes of a source text.
#[derive(Deserialize, JsonSchema)]
struct Parse {
    language: String,
    source: String,
    repeat: Option<usize>,
}

fn parse(args: Parse) -> Result<String> {
    let (parser, source) =
        (Parser::new(&args.language)?, args.source.repeat(args.repeat.unwrap_or(1)));
    let tree = parser.parse(&source)?;
    let show =
        |node: native::Node| format!("{}:{}={}", node.field_name(), node.kind(), node.text());
    Ok(tree.root().descendants().map(show).collect::<Vec<_>>().join("\n"))
}

/// Disassemble AArch64.
#[derive(Deserialize, JsonSchema)]
struct Decode {
    word: u32,
}

fn decode(args: Decode) -> Result<String> {
    let decoded = native::disassemble(Architecture::Aarch64, false, 0, &args.word.to_le_bytes())?;
    Ok(decoded.iter().map(native::Instruction::text).collect())
}
