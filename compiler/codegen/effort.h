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

/// Keeps LLVM's loop vectoriser away from loops with very long bodies.
void spareLongLoops(llvm::Module& module);

}  // namespace ndk::codegen
