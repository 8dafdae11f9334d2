#pragma once

#include <cstdint>

namespace llvm {
class Module;
}

/// Some of LLVM's passes take time that grows faster than a function does, so the largest functions
/// go without them.
namespace ndk::codegen {

enum class Effort : std::uint8_t {
  Full,
  BackEndOnly,  ///< The standard pipeline is left out.
  Least,        ///< So are the back end's optimisations.
};

/// What the largest function can be given.
Effort effortFor(const llvm::Module& module);

bool hasLongBlocks(const llvm::Module& module);

/// The back end takes quadratic time over a very long run of code without a branch. This splits
/// each into blocks, which stay apart only if the back end is hurried.
void splitLongBlocks(llvm::Module& module);

/// Moves those blocks into functions of their own, whose calls cost little beside them. That also
/// bounds the constants of a function, which x86's back end compares in pairs.
void outlineLongBlocks(llvm::Module& module);

/// Keeps LLVM's loop vectoriser away from loops with very long bodies.
void spareLongLoops(llvm::Module& module);

/// Keeps LLVM from unrolling or peeling the outer loops of a deep nest, since each level would
/// multiply the code.
void spareDeepLoops(llvm::Module& module);

}  // namespace ndk::codegen
