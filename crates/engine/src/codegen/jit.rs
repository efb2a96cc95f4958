//! The JIT back end: compiles the functions of a program in parallel and maps them into executable
//! memory.

use std::sync::atomic::Ordering::Relaxed;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;

use super::CompileError;
use super::program::{CodegenProgram, FunctionId};

/// Each function starts on a cache line, which also satisfies the alignment of its constants.
const FUNCTION_ALIGNMENT: usize = 64;

fn create_backend_error(error: impl std::fmt::Debug) -> CompileError {
    CompileError::Backend(format!("{error:?}"))
}

fn create_host_isa(optimise: bool) -> Result<OwnedTargetIsa, CompileError> {
    let mut flags = settings::builder();
    flags
        .set("opt_level", if optimise { "speed" } else { "none" })
        .map_err(create_backend_error)?;
    flags
        .set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" })
        .map_err(create_backend_error)?;
    flags.set("unwind_info", "false").map_err(create_backend_error)?;
    // A long message needs a stack frame of many pages, which must not skip the guard page.
    flags.set("enable_probestack", "true").map_err(create_backend_error)?;
    flags.set("probestack_strategy", "inline").map_err(create_backend_error)?;
    cranelift_native::builder()
        .map_err(create_backend_error)?
        .finish(settings::Flags::new(flags))
        .map_err(create_backend_error)
}

/// Compiles the functions of `program` and stores their addresses in [`CodegenProgram::addresses`].
/// Returns the executable mapping.
pub fn compile_program(program: &CodegenProgram) -> Result<Mmap, CompileError> {
    let isa = create_host_isa(program.options.optimise)?;
    let scratch = || (Context::new(), FunctionBuilderContext::new());
    let bodies = program.functions.par_iter().map_init(scratch, |scratch, &function| {
        compile_function(program, function, &*isa, scratch)
    });
    let bodies: Vec<Vec<u8>> = bodies.collect::<Result<_, _>>()?;
    let byte_count: usize =
        bodies.iter().map(|body| body.len().next_multiple_of(FUNCTION_ALIGNMENT)).sum();
    let mut memory = MmapMut::map_anon(byte_count.max(1)).map_err(create_backend_error)?;
    let mut start = 0;
    for (body, address) in bodies.iter().zip(&program.addresses) {
        memory[start..][..body.len()].copy_from_slice(body);
        address.store(memory[start..].as_ptr().expose_provenance(), Relaxed);
        start += body.len().next_multiple_of(FUNCTION_ALIGNMENT);
    }
    let range = memory.as_ptr_range();
    // SAFETY: `range` is the readable mapping, which no thread has executed yet.
    if !unsafe { clear_cache::clear_cache(range.start, range.end) } {
        return Err(create_backend_error("the instruction cache cannot be invalidated"));
    }
    let memory = memory.make_exec().map_err(create_backend_error)?;
    #[cfg(target_os = "linux")]
    if cfg!(target_arch = "aarch64") {
        synchronize_cores().map_err(create_backend_error)?;
    }
    Ok(memory)
}

/// Makes each core discard its prefetched instructions, which AArch64 requires before new code
/// runs.
#[cfg(target_os = "linux")]
fn synchronize_cores() -> std::io::Result<()> {
    // SAFETY: `membarrier` takes no pointers.
    let call_membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0;
    let is_synchronized =
        call_membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)
            && call_membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    // Linux before 4.16 has only the slower global barrier.
    if is_synchronized || call_membarrier(libc::MEMBARRIER_CMD_GLOBAL) {
        Ok(())
    } else {
        Err(std::io::Error::last_os_error())
    }
}

fn compile_function(
    program: &CodegenProgram,
    function: FunctionId,
    isa: &dyn TargetIsa,
    (context, frontend): &mut (Context, FunctionBuilderContext),
) -> Result<Vec<u8>, CompileError> {
    context.clear();
    let word = AbiParam::new(I64);
    context.func.signature = Signature {
        params: vec![word; 5],
        returns: vec![word],
        call_conv: isa.default_call_conv(),
    };
    program
        .emit_function(function, FunctionBuilder::new(&mut context.func, frontend))
        .finalize(isa.frontend_config());
    let code = context
        .compile(isa, &mut ControlPlane::default())
        .map_err(|error| create_backend_error(error.inner))?;
    // All calls are indirect, so the code is position-independent and must have no relocations.
    match code.buffer.relocs() {
        [] => Ok(code.code_buffer().to_vec()),
        relocations => Err(create_backend_error(relocations)),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn cores_can_be_synchronized_repeatedly() {
        for _ in 0..2 {
            super::synchronize_cores().expect("membarrier succeeds");
        }
    }
}
