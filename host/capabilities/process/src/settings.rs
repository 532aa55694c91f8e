//! The user's settings for package managers, which say where packages come from.
//!
//! A program that cannot read them uses the public index without a word, where a stranger may have put
//! a package of the same name. So programs always get them, but without their tokens.

use std::path::{Path, PathBuf};

use toolcell_fs::real_path;
use toolcell_policy::decode_saved_text;
use url::Url;

/// Where the settings usually are, in the home directory.
const USUAL_FILES: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".config/pnpm/rc",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/config.toml",
    ".config/pdm/config.toml",
    ".condarc",
    ".cargo/config.toml",
    ".cargo/config",
    ".config/go/env",
    ".m2/settings.xml",
    ".m2/toolchains.xml",
    ".gradle/gradle.properties",
    ".gradle/init.gradle",
    ".gradle/init.gradle.kts",
    ".gemrc",
    ".bundle/config",
    ".nuget/NuGet/NuGet.Config",
];
/// Every file in these folders of the home directory counts too.
const USUAL_FOLDERS: &[&str] = &[".gradle/init.d"];
const SYSTEM_FILES: &[&str] = &[
    "/etc/npmrc",
    "/usr/etc/npmrc",
    "/usr/local/etc/npmrc",
    "/etc/pip.conf",
    "/etc/xdg/pip/pip.conf",
    "/etc/uv/uv.toml",
    "/etc/conda/.condarc",
    "/etc/maven/settings.xml",
];
/// The variables that name such a file.
const FILE_VARIABLES: &[&str] = &[
    "NPM_CONFIG_USERCONFIG",
    "npm_config_userconfig",
    "PIP_CONFIG_FILE",
    "UV_CONFIG_FILE",
    "CONDARC",
];
/// The names of such files in a project.
const PROJECT_NAMES: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    "pip.conf",
    ".condarc",
    "nuget.config",
    "gradle.properties",
];
/// The starts of the names of variables that hold settings, in upper case.
const VARIABLE_STARTS: &[&str] = &[
    "NPM_CONFIG_",
    "PNPM_CONFIG_",
    "YARN_",
    "BUN_CONFIG_",
    "COREPACK_",
    "PIP_",
    "UV_",
    "POETRY_",
    "PDM_",
    "CONDARC",
    "CONDA_CHANNEL",
    "CARGO_REGISTR",
    "CARGO_HTTP_",
    "CARGO_NET_",
    "GOPROXY",
    "GOSUMDB",
    "GONOSUMDB",
    "GONOSUMCHECK",
    "GOPRIVATE",
    "GONOPROXY",
    "GOINSECURE",
    "MVNW_REPOURL",
];

/// The user's and the system's files of settings that exist, resolved. `moved` gives the other places
/// to which variables have moved a path.
pub(crate) fn files(
    home: Option<&Path>,
    moved: impl Fn(Vec<PathBuf>) -> Vec<PathBuf>,
) -> Vec<PathBuf> {
    let in_home =
        |paths: &[&str]| moved(paths.iter().filter_map(|it| Some(home?.join(it))).collect());
    let folders = in_home(USUAL_FOLDERS).into_iter().filter_map(|it| it.read_dir().ok());
    let in_folders = folders.flatten().flatten().map(|entry| entry.path());
    let named = FILE_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let all = in_home(USUAL_FILES).into_iter().chain(SYSTEM_FILES.iter().map(PathBuf::from));
    let all =
        all.chain(in_folders).chain(named).filter(|path| path.is_absolute() && path.is_file());
    all.map(|path| real_path(&path)).collect()
}

/// Whether a file in a project holds such settings.
pub(crate) fn is_of_project(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    PROJECT_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether a variable holds a setting of a package manager.
pub fn is_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    VARIABLE_STARTS.iter().any(|start| name.starts_with(start))
}

/// The indexes that these files and the server's variables name, each as `host:port`.
pub(crate) fn indexes<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<String> {
    let texts = files.filter_map(|file| decode_saved_text(&std::fs::read(file).ok()?).ok());
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok().filter(|name| is_variable(name))?;
        Some(format!("{name}={}", value.to_str()?))
    });
    let mut hosts: Vec<String> = texts.chain(variables).flat_map(|text| hosts_in(&text)).collect();
    hosts.sort();
    hosts.dedup();
    hosts
}

fn hosts_in(text: &str) -> Vec<String> {
    let mut parts = text.split("<!--");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once("-->").map_or("", |(_, after)| after));
    let lines = [first].into_iter().chain(rest).flat_map(|part| part.split(['\n', '\r']));
    // A proxy is no index, and a program that could reach it could reach everything.
    let counts = |line: &&str| {
        let name = line.split(['=', ':']).next().unwrap_or_default().trim().to_lowercase();
        !name.starts_with(['#', ';'])
            && (!name.contains("proxy") || name == "goproxy")
            && !line.contains("xmlns")
            && !line.contains(".xsd")
    };
    let is_break = |letter: char| letter.is_whitespace() || "\"'<>,|()=".contains(letter);
    let words = lines.filter(counts).flat_map(|line| line.split(is_break));
    let urls = words
        .filter(|word| word.contains("://"))
        .filter_map(|word| Url::parse(&word[word.find("http")?..]).ok());
    urls.filter_map(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_index_is_found_in_each_format_and_a_proxy_or_a_comment_is_none() {
        for (text, hosts) in [
            ("@corp:registry=https://npm.corp/x/\r\nproxy=http://proxy:3128", "npm.corp:443"),
            (
                "[global]\nindex-url = http://me:pw@pypi.corp:81/simple\n# https://old",
                "pypi.corp:81",
            ),
            ("<mirrorOf>external:http:*</mirrorOf>", ""),
            ("index = \"sparse+https://crates.corp/\"", "crates.corp:443"),
            ("GOPROXY=https://a.corp,https://b.corp|direct", "a.corp:443 b.corp:443"),
            ("<url>https://mvn.corp/r</url><!--\n<url>http://x/</url> -->", "mvn.corp:443"),
        ] {
            assert_eq!(super::hosts_in(text).join(" "), hosts);
        }
    }
}
