#pragma once

namespace llvm {
class Module;
}

namespace ndk::codegen {

/// Works round a fault of LLVM 22. For AVX-512, its back end merges a masked store with the
/// truncation of its value. If it then finds that one lane is stored, it writes that lane at its
/// width before truncation, over the elements that follow. A fence, which costs no instruction,
/// keeps the two apart. Call this after the optimiser, which makes masked stores of its own.
void fenceMaskedStores(llvm::Module& module);

}  // namespace ndk::codegen
