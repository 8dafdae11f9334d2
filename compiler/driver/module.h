#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax/imports.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::rt {
class Kernel;
}

namespace ndk::middle {
struct Trace;
}

/// Ties the phases together, for `ndkc`, Python and `ndk::compile`.
namespace ndk::driver {

class Compilation;

struct Options {
  /// Empty, or for each axis of every kernel: true to mark it `parallel`, false `serial`.
  std::vector<bool> axes;
  bool colour = false;  ///< Of diagnostics.
  bool useDiskCache = true;
  /// Those that an earlier module of the same source has read. If any, no file is opened.
  std::vector<syntax::ImportedFile> imports;
  middle::Trace* trace = nullptr;  ///< If set, it outlives the module, and one thread uses that.
};

/// A source file that has been checked. Copies share their state, and threads may share one.
class Module {
 public:
  /// Throws `CompileError` with the rendered diagnostics. A kernel with generics, `@static` values
  /// or `...` can have further ones, which the call that fixes those throws.
  Module(std::string fileName, std::string text, Options options = {});

  std::size_t kernelCount() const;
  const rt::Signature& signature(std::size_t kernel) const;

  /// A new callable kernel, which compiles each variant at the first call that needs it. It keeps
  /// the module alive.
  std::shared_ptr<rt::Kernel> kernel(std::size_t kernel) const;

  /// The text of `ndkc explain`, for `Target::Cuda` or `Target::Cpu`. Without a call, it plans for
  /// large contiguous arrays.
  std::string explain(std::size_t kernel, rt::Target target, const rt::CallFacts* call) const;

  /// The rendered warnings that have not been taken yet: those of loading, then those of any call
  /// that compiled. One atomic load if there are none.
  std::vector<std::string> takeWarnings() const;

  Compilation& compilation() const { return *compilation_; }

 private:
  std::shared_ptr<Compilation> compilation_;
};

}  // namespace ndk::driver
