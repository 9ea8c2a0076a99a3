//! Moves a module's memory up, to leave pages beneath it that only the adapter can reach.
//!
//! Left to itself, the adapter takes its pages with `memory.grow`. Go, older C libraries and others take all
//! of memory to be their own, and overwrite those pages. So every address that the module uses is raised
//! by a constant, and the module cannot tell.

use std::borrow::Cow;
use std::convert::Infallible;

use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME;
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection,
    InstructionSink, MemArg, MemoryType, Module, TypeSection, ValType,
};
use wasmparser::{
    CompositeInnerType, DataKind, FunctionBody, Operator, Parser, Payload, TypeRef, Validator,
};

use super::bridge;
use super::calls::{self, SHIFT, SHIFT_PAGES};

/// The adapter asks this export for its memory.
const ALLOCATOR: &str = "cabi_realloc";

type Rewritten<T = ()> = Result<T, reencode::Error<Infallible>>;

/// New functions go after the module's own: one in front of each import, then two helpers.
#[derive(Default)]
struct Relocation {
    /// The name and type of each imported function.
    imports: Vec<(String, u32)>,
    /// The type of each of its own functions.
    functions: Vec<u32>,
    /// How many parameters each type has.
    parameters: Vec<u32>,
}

/// One that has its own allocator is left as it is, and so is one that the adapter will refuse anyway.
pub(super) fn above_the_adapter(wasm: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    Validator::new()
        .validate_all(wasm)
        .map_err(|error| error.to_string())?;
    let Some(mut relocation) = Relocation::plan(wasm).map_err(|error| error.to_string())? else {
        return Ok(wasm.into());
    };
    let mut module = Module::new();
    relocation
        .parse_core_module(&mut module, Parser::new(0), wasm)
        .map_err(|error| error.to_string())?;
    Ok(module.finish().into())
}

impl Relocation {
    fn plan(wasm: &[u8]) -> wasmparser::Result<Option<Self>> {
        let mut plan = Self::default();
        let mut has_one_memory = false;
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(types) => {
                    for group in types {
                        let counts =
                            group?
                                .into_types()
                                .map(|kind| match kind.composite_type.inner {
                                    CompositeInnerType::Func(function) => {
                                        function.params().len() as u32
                                    }
                                    _ => 0,
                                });
                        plan.parameters.extend(counts);
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import? {
                            wasmparser::Import {
                                module,
                                name,
                                ty: TypeRef::Func(kind),
                            } if [ADAPTER_NAME, bridge::OF_A_COMMAND.module].contains(&module) => {
                                plan.imports.push((name.to_owned(), kind));
                            }
                            _ => return Ok(None),
                        }
                    }
                }
                Payload::FunctionSection(functions) => {
                    plan.functions = functions.into_iter().collect::<Result<_, _>>()?
                }
                Payload::MemorySection(memories) => has_one_memory = memories.count() == 1,
                Payload::ExportSection(exports)
                    if exports
                        .clone()
                        .into_iter()
                        .flatten()
                        .any(|export| export.name == ALLOCATOR) =>
                {
                    return Ok(None);
                }
                _ => {}
            }
        }
        Ok((has_one_memory && !plan.functions.is_empty()).then_some(plan))
    }

    fn first_new_function(&self) -> u32 {
        (self.imports.len() + self.functions.len()) as u32
    }

    fn first_helper(&self) -> u32 {
        self.first_new_function() + self.imports.len() as u32
    }

    fn rewrite(&mut self, body: &FunctionBody, parameters: u32) -> Rewritten<Function> {
        let mut locals = Vec::new();
        for declared in body.get_locals_reader()? {
            let (count, kind) = declared?;
            locals.push((count, self.val_type(kind)?));
        }
        let spare = parameters + locals.iter().map(|(count, _)| count).sum::<u32>();
        locals.push((2, ValType::I32));
        let mut function = Function::new(locals);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            match operator {
                Operator::MemoryCopy { .. } => {
                    raise_range(&mut function.instructions(), spare, SHIFT)
                }
                Operator::MemoryFill { .. } | Operator::MemoryInit { .. } => {
                    raise_range(&mut function.instructions(), spare, 0)
                }
                _ => {}
            }
            let gives_pages = matches!(
                operator,
                Operator::MemorySize { .. } | Operator::MemoryGrow { .. }
            );
            function.instruction(&self.instruction(operator)?);
            if gives_pages {
                // A failure to grow is -1, and stays so.
                let mut code = function.instructions();
                code.local_tee(spare)
                    .i32_const(SHIFT_PAGES)
                    .i32_sub()
                    .i32_const(-1);
                code.local_get(spare).i32_const(-1).i32_ne().select();
            }
        }
        Ok(function)
    }
}

/// For an instruction that takes a destination, a source and a length.
fn raise_range(code: &mut InstructionSink, spare: u32, source_shift: i32) {
    let source = spare;
    let length = spare + 1;
    code.local_set(length)
        .local_set(source)
        .i32_const(SHIFT)
        .i32_add();
    code.local_get(source)
        .i32_const(source_shift)
        .i32_add()
        .local_get(length);
}

impl Reencode for Relocation {
    type Error = Infallible;

    fn mem_arg(&mut self, old: wasmparser::MemArg) -> Rewritten<MemArg> {
        Ok(MemArg {
            offset: old.offset + SHIFT as u64,
            ..utils::mem_arg(self, old)?
        })
    }

    fn memory_type(&mut self, old: wasmparser::MemoryType) -> Rewritten<MemoryType> {
        let raised = |pages: u64| pages.saturating_add(SHIFT_PAGES as u64).min(1 << 16);
        Ok(MemoryType {
            minimum: raised(old.initial),
            maximum: old.maximum.map(raised),
            ..utils::memory_type(self, old)
        })
    }

    fn function_index(&mut self, index: u32) -> Rewritten<u32> {
        Ok(if (index as usize) < self.imports.len() {
            self.first_new_function() + index
        } else {
            index
        })
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        old: wasmparser::TypeSectionReader,
    ) -> Rewritten {
        utils::parse_type_section(self, types, old)?;
        types.ty().function([ValType::I32; 4], []);
        types.ty().function([ValType::I32; 4], [ValType::I32]);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        _: wasmparser::FunctionSectionReader,
    ) -> Rewritten {
        let imports = self.imports.iter().map(|(_, kind)| *kind);
        let types = self.parameters.len() as u32;
        self.functions
            .iter()
            .copied()
            .chain(imports)
            .chain([types, types + 1])
            .for_each(|kind| _ = functions.function(kind));
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        old: wasmparser::ExportSectionReader,
    ) -> Rewritten {
        utils::parse_export_section(self, exports, old)?;
        exports.export(ALLOCATOR, ExportKind::Func, self.first_helper() + 1);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        old: wasmparser::CodeSectionReader,
    ) -> Rewritten {
        for (body, kind) in old.into_iter().zip(self.functions.clone()) {
            code.function(&self.rewrite(&body?, self.parameters[kind as usize])?);
        }
        for (index, (name, kind)) in (0..).zip(&self.imports) {
            code.function(&calls::wrapper(
                name,
                index,
                self.parameters[*kind as usize],
                self.first_helper(),
            ));
        }
        code.function(&calls::pointer_shifter())
            .function(&calls::allocator());
        Ok(())
    }

    fn parse_data(&mut self, data: &mut DataSection, segment: wasmparser::Data) -> Rewritten {
        let DataKind::Active { offset_expr, .. } = &segment.kind else {
            return utils::parse_data(self, data, segment);
        };
        let offset = match offset_expr
            .get_operators_reader()
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?
            .as_slice()
        {
            [Operator::I32Const { value }, Operator::End] => {
                ConstExpr::i32_const(value.wrapping_add(SHIFT))
            }
            _ => self
                .const_expr(offset_expr.clone())?
                .with_i32_const(SHIFT)
                .with_i32_add(),
        };
        data.active(0, &offset, segment.data.iter().copied());
        Ok(())
    }

    /// Names and debugging information would now be wrong.
    fn parse_custom_section(
        &mut self,
        _: &mut Module,
        _: wasmparser::CustomSectionReader,
    ) -> Rewritten {
        Ok(())
    }
}
