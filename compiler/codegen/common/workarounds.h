#pragma once

namespace llvm {
class PassBuilder;
class PassInstrumentationCallbacks;
}  // namespace llvm

namespace ndk::codegen {

/// Keeps code away from the forms that LLVM's optimiser compiles wrongly, in the pipelines that
/// `builder` will make. `callbacks` are those that it was given. The code may have no arithmetic
/// fences of its own yet.
void guardPasses(llvm::PassBuilder& builder, llvm::PassInstrumentationCallbacks& callbacks);

}  // namespace ndk::codegen
