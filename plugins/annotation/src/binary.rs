//! The binary that notes are about: its digest, and what an address in it means.

use std::cell::OnceCell;
use std::io::{self, Read, Seek};
use std::ops::Range;

use object::read::macho::{FatArch, MachHeader, MachOFatFile, MachOFile};
use object::read::{ReadCache, ReadCacheOps, ReadCacheRange};
use object::{
    Architecture, BinaryFormat, FileKind, Object, ObjectSegment, ObjectSymbol, SymbolKind, macho,
};
use toolcell_notes::parse_hex;
use toolcell_sdk::prelude::*;

use crate::arguments::{Fields, given};

type Cache = ReadCache<Reader>;
type Bytes = ReadCacheRange<'static, Reader>;
type Image = object::File<'static, Bytes>;

pub struct Binary {
    pub path: String,
    file: fs::File,
    sha256: OnceCell<String>,
    /// Where the image starts in a fat file.
    pub image_offset: u64,
    /// None for an object file or a raw dump, whose addresses are taken as they are given.
    image: Option<Image>,
    /// What `rva` counts from. It is the same as in `analyze`.
    base: u64,
    mapped: Range<u64>,
}

impl Binary {
    pub fn open(path: &str, architecture: Option<&str>) -> Result<Self> {
        let file = fs::File::open(path)?;
        // An instance serves one call, so nothing is gained by freeing this.
        let cache: &Cache = Box::leak(Box::new(ReadCache::new(Reader(fs::File::open(path)?))));
        let (image_offset, size) = match FileKind::parse(cache) {
            Ok(FileKind::MachOFat32) => slice::<macho::FatArch32>(cache, architecture)?,
            Ok(FileKind::MachOFat64) => slice::<macho::FatArch64>(cache, architecture)?,
            _ => None,
        }
        .unwrap_or((0, file.size()));
        let image = Image::parse(cache.range(image_offset, size)).ok();
        let image = image.filter(|image| image.kind() != object::ObjectKind::Relocatable);
        let (base, mapped) = image.as_ref().and_then(layout).unwrap_or((0, 0..u64::MAX));
        Ok(Self {
            path: path.to_owned(),
            file,
            sha256: OnceCell::new(),
            image_offset,
            image,
            base,
            mapped,
        })
    }

    pub fn size(&self) -> u64 {
        self.file.size()
    }

    pub fn sha256(&self) -> Result<&str> {
        if let Some(known) = self.sha256.get() {
            return Ok(known);
        }
        let digest = toolcell_notes::sha256(&self.file)?;
        Ok(self.sha256.get_or_init(|| digest))
    }

    pub fn rva(&self, address: u64) -> u64 {
        address.wrapping_sub(self.base)
    }

    /// The static address that `va` or `rva` names, if either is given.
    pub fn address(&self, fields: &Fields) -> Result<Option<u64>> {
        let from_rva = |text: &str| match parse_hex(text).and_then(|rva| self.base.checked_add(rva))
        {
            Some(address) => Ok(address),
            None => {
                bail!("`rva` takes a hex offset from the image base, such as 0x1000, not {text:?}.")
            }
        };
        let va = given(&fields.va).map(|text| self.resolve(text)).transpose()?;
        let rva = given(&fields.rva).map(from_rva).transpose()?;
        let address = match (va, rva) {
            (Some(va), Some(rva)) if va != rva => {
                bail!("`va` leads to {va:#x} and `rva` to {rva:#x}: give one of them.")
            }
            _ => va.or(rva),
        };
        match address {
            Some(address) if !self.mapped.contains(&address) => bail!(
                "{address:#x} is outside {}, which spans {:#x} to {:#x}. Give the static address, or its offset \
                 from the image base as `rva`.",
                self.path,
                self.mapped.start,
                self.mapped.end
            ),
            _ => Ok(address),
        }
    }

    /// The address behind hex text, `symbol` or `symbol+0x10`.
    pub fn resolve(&self, text: &str) -> Result<u64> {
        let sum = text.rsplit_once('+').and_then(|(name, offset)| Some((name, parse_hex(offset)?)));
        let (name, offset) = sum.unwrap_or((text, 0));
        let name = name.trim();
        // A name such as `add` is a symbol first and a number second.
        let mut found = if name.starts_with(|first: char| first.is_ascii_digit()) {
            vec![]
        } else {
            self.symbols(name)
        };
        found.sort_unstable();
        found.dedup();
        let start = match found[..] {
            [] if name == "entry" => self.entry(),
            [] => parse_hex(name.strip_prefix("sub_").unwrap_or(name)),
            [address] => Some(address),
            _ => bail!(
                "`{name}` names {} places, such as {:#x} and {:#x}: give an address.",
                found.len(),
                found[0],
                found[1]
            ),
        };
        start.and_then(|start| start.checked_add(offset)).ok_or_else(|| {
            Error::NotFound(format!(
                "`{text}` is neither a hex address nor a symbol of {}.",
                self.path
            ))
        })
    }

    /// Where the program starts. A library may have no such place.
    fn entry(&self) -> Option<u64> {
        let image = self.image.as_ref()?;
        let entry = image.entry();
        let is_offset = match image {
            Image::MachO32(file) => has_main(file),
            Image::MachO64(file) => has_main(file),
            _ => false,
        };
        let address = if is_offset { self.base.checked_add(entry)? } else { entry };
        // `object` adds a PE file's base even to the 0 that stands for none.
        let none = image.relative_address_base();
        (entry != none).then(|| self.code_address(address))
    }

    fn symbols(&self, wanted: &str) -> Vec<u64> {
        let Some(image) = &self.image else { return Vec::new() };
        let prefix: &[u8] = if image.format() == BinaryFormat::MachO { b"_" } else { b"" };
        let matches = |name: &[u8]| {
            [Some(name), name.strip_prefix(prefix)].contains(&Some(wanted.as_bytes()))
        };
        let symbols = image.symbols().chain(image.dynamic_symbols());
        let named = symbols.filter(|symbol| {
            symbol.section_index().is_some() && symbol.name_bytes().is_ok_and(matches)
        });
        let mut found: Vec<u64> = named
            .map(|symbol| {
                if symbol.kind() == SymbolKind::Text {
                    self.code_address(symbol.address())
                } else {
                    symbol.address()
                }
            })
            .collect();
        if found.is_empty() {
            let exports = image.exports().unwrap_or_default();
            found.extend(
                exports
                    .iter()
                    .filter(|export| matches(export.name()))
                    .map(|export| export.address()),
            );
        }
        found
    }

    /// On ARM the low bit of a pointer to code only selects Thumb.
    fn code_address(&self, pointer: u64) -> u64 {
        let is_arm =
            self.image.as_ref().is_some_and(|image| image.architecture() == Architecture::Arm);
        if is_arm { pointer & !1 } else { pointer }
    }
}

/// Whether the entry comes from LC_MAIN, which counts it from the image's start.
fn has_main<Header: MachHeader>(file: &MachOFile<'static, Header, Bytes>) -> bool {
    let commands = file.macho_load_commands().into_iter().flatten();
    commands.map_while(Result::ok).any(|command| command.cmd() == macho::LC_MAIN)
}

/// The image base, and the addresses from the first segment to the last.
fn layout(image: &Image) -> Option<(u64, Range<u64>)> {
    let segments = || {
        image
            .segments()
            .filter(|segment| segment.size() > 0 && segment.name() != Ok(Some("__PAGEZERO")))
    };
    let start = segments().map(|segment| segment.address()).min()?;
    let end = segments().map(|segment| segment.address().saturating_add(segment.size())).max()?;
    let base = match image.format() {
        BinaryFormat::Pe => image.relative_address_base(),
        BinaryFormat::MachO => start,
        _ => start & !0xfff,
    };
    Some((base, base.min(start)..end))
}

/// The offset and size of one image of a fat file. A Java class file starts like one, and has none.
fn slice<Fat: FatArch>(cache: &Cache, wanted: Option<&str>) -> Result<Option<(u64, u64)>> {
    let Ok(file) = MachOFatFile::<Fat>::parse(cache) else { return Ok(None) };
    let Some(wanted) = wanted.filter(|name| !name.is_empty()).map(str::to_lowercase) else {
        return Ok(file.arches().first().map(Fat::file_range));
    };
    let names = |entry: &Fat| -> &[&str] {
        match (entry.cputype(), entry.cpusubtype() & !macho::CPU_SUBTYPE_MASK) {
            (macho::CPU_TYPE_X86, _) => &["i386", "x86"],
            (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_H) => &["x86_64h"],
            (macho::CPU_TYPE_X86_64, _) => &["x86_64", "x86-64", "x64", "amd64"],
            (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V7) => &["armv7"],
            (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V7S) => &["armv7s"],
            (macho::CPU_TYPE_ARM, _) => &["arm"],
            (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64E) => &["arm64e"],
            (macho::CPU_TYPE_ARM64, _) => &["arm64", "aarch64"],
            (macho::CPU_TYPE_ARM64_32, _) => &["arm64_32"],
            (macho::CPU_TYPE_POWERPC, _) => &["ppc"],
            (macho::CPU_TYPE_POWERPC64, _) => &["ppc64"],
            _ => &["unknown"],
        }
    };
    match file.arches().iter().find(|entry| names(entry).contains(&&*wanted)) {
        Some(entry) => Ok(Some(entry.file_range())),
        None => {
            let present: Vec<_> =
                file.arches().iter().take(16).map(|entry| names(entry)[0]).collect();
            bail!("The file has no `{wanted}` image. Its architectures are {}.", present.join(", "))
        }
    }
}

/// Lets `object` read only the headers and tables that it needs.
struct Reader(fs::File);

impl ReadCacheOps for Reader {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.0.size())
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        Seek::seek(&mut self.0, io::SeekFrom::Start(position)).map_err(drop)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        Read::read(&mut self.0, buffer).map_err(drop)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        Read::read_exact(&mut self.0, buffer).map_err(drop)
    }
}
