//! Keeps Go's heap and the adapter apart.
//!
//! The adapter takes two pages with `memory.grow`, unless the module exports an allocator. Go takes all
//! memory past its own data to be its heap, so sooner or later it would overwrite them. This moves the end
//! of its data up, and exports an allocator for the gap.

use std::borrow::Cow;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, Module, TypeSection, ValType,
};
use wasmparser::{DataKind, Operator, Parser, Payload};

const ALLOCATOR: &str = "cabi_realloc";
const PAGE: u64 = 1 << 16;
const ADAPTER_BYTES: u64 = 2 * PAGE;
/// Go's `moduledata` starts with a pointer to this. Since Go 1.20 these of its words bound the program's
/// data and then its zeroed data, and a later one holds the end of it all.
const TABLE_MAGIC: [u8; 4] = [0xf1, 0xff, 0xff, 0xff];
const BOUNDS: std::ops::Range<usize> = 24..32;
const END: usize = 34;

/// Any other module is left as it is.
pub(super) fn with_room_for_the_adapter(wasm: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let Some(survey) = Survey::of(wasm).ok().filter(|survey| survey.is_go && !survey.has_allocator) else {
        return Ok(wasm.into());
    };
    let unknown =
        || "it was built by a Go whose memory layout Neo does not know; build it with Go 1.21 to 1.26";
    let (end_field, end) = survey.end_of_data().ok_or_else(unknown)?;
    let (gap, mut image) = (end.next_multiple_of(PAGE), survey.image);
    image[end_field..][..8].copy_from_slice(&(gap + ADAPTER_BYTES).to_le_bytes());
    let mut patch = Patch { image, gap, functions: survey.imports, ..Patch::default() };
    let mut module = Module::new();
    let patched = patch.parse_core_module(&mut module, Parser::new(0), wasm);
    patched
        .map(|()| module.finish().into())
        .map_err(|error| format!("it is not a valid module ({error}); build it again"))
}

#[derive(Default)]
struct Survey {
    is_go: bool,
    has_allocator: bool,
    /// Go imports only functions.
    imports: u32,
    memory_bytes: u64,
    /// Its memory at the start, as far as its data goes.
    image: Vec<u8>,
}

impl Survey {
    fn of(wasm: &[u8]) -> wasmparser::Result<Self> {
        let mut survey = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::CustomSection(section) => {
                    survey.is_go |= section.name() == "go:buildid"
                        || section.name() == "producers"
                            && section.data().windows(14).any(|name| name == b"Go cmd/compile")
                }
                Payload::ImportSection(imports) => survey.imports = imports.count(),
                Payload::MemorySection(memories) => {
                    let first = memories.into_iter().next().transpose()?;
                    survey.memory_bytes = first.map_or(0, |memory| memory.initial.saturating_mul(PAGE));
                }
                Payload::ExportSection(exports) => {
                    survey.has_allocator =
                        exports.into_iter().flatten().any(|export| export.name == ALLOCATOR);
                }
                Payload::DataSection(segments) => {
                    segments.into_iter().try_for_each(|segment| survey.fill(&segment?))?
                }
                _ => {}
            }
        }
        Ok(survey)
    }

    fn fill(&mut self, segment: &wasmparser::Data) -> wasmparser::Result<()> {
        if let DataKind::Active { offset_expr, .. } = &segment.kind
            && let Operator::I32Const { value: start @ 0.. } = offset_expr.get_operators_reader().read()?
        {
            let place = start as usize..start as usize + segment.data.len();
            self.image.resize(self.image.len().max(place.end), 0);
            self.image[place].copy_from_slice(segment.data);
        }
        Ok(())
    }

    /// Where that field is, and its value.
    fn end_of_data(&self) -> Option<(usize, u64)> {
        let words: Vec<u64> = self.image.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let is_moduledata = |fields: &[u64]| {
            self.image.get(fields[0] as usize..).is_some_and(|table| table.starts_with(&TABLE_MAGIC))
                && fields[BOUNDS].is_sorted()
                && fields[END].checked_sub(fields[BOUNDS.end - 1]).is_some_and(|slack| slack < PAGE)
                && (self.image.len() as u64..self.memory_bytes.saturating_sub(PAGE + ADAPTER_BYTES))
                    .contains(&fields[END])
        };
        let field = words.windows(END + 1).position(is_moduledata)? + END;
        Some((field * 8, words[field]))
    }
}

/// What it adds goes at the end of each section, so that no index changes.
#[derive(Default)]
struct Patch {
    image: Vec<u8>,
    gap: u64,
    functions: u32,
    types: u32,
    globals: u32,
}

type Patched<T = ()> = Result<T, reencode::Error<Infallible>>;

impl Reencode for Patch {
    type Error = Infallible;

    fn parse_type_section(&mut self, types: &mut TypeSection, old: wasmparser::TypeSectionReader) -> Patched {
        self.types = old.count();
        utils::parse_type_section(self, types, old)?;
        types.ty().function([ValType::I32; 4], [ValType::I32]);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        old: wasmparser::FunctionSectionReader,
    ) -> Patched {
        self.functions += old.count();
        utils::parse_function_section(self, functions, old)?;
        functions.function(self.types);
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader,
    ) -> Patched {
        self.globals = old.count();
        utils::parse_global_section(self, globals, old)?;
        let next_free = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(next_free, &ConstExpr::i32_const(self.gap as i32));
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        old: wasmparser::ExportSectionReader,
    ) -> Patched {
        utils::parse_export_section(self, exports, old)?;
        exports.export(ALLOCATOR, ExportKind::Func, self.functions);
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, old: wasmparser::CodeSectionReader) -> Patched {
        const SIZE: u32 = 3;
        utils::parse_code_section(self, code, old)?;
        let (mut allocator, next_free) = (Function::new([]), self.globals);
        allocator
            .instructions()
            .global_get(next_free)
            .global_get(next_free)
            .local_get(SIZE)
            .i32_add()
            .global_set(next_free)
            .end();
        code.function(&allocator);
        Ok(())
    }

    fn data_count(&mut self, _: u32) -> Patched<u32> {
        Ok(1)
    }

    /// One segment takes the place of Go's many.
    fn parse_data_section(&mut self, data: &mut DataSection, _: wasmparser::DataSectionReader) -> Patched {
        data.active(0, &ConstExpr::i32_const(0), std::mem::take(&mut self.image));
        Ok(())
    }
}
