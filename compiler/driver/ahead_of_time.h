#pragma once

#include "compiler/codegen/codegen.h"
#include "compiler/driver/compilation.h"
#include "compiler/driver/definitions.h"

namespace ndk::driver {

struct Architecture {
  int number = middle::kDefaultArchitecture;  ///< As in sm_90.
  bool isExact = false;                       ///< The code runs on no later architecture.
};

struct BuildOptions {
  std::vector<std::size_t> kernels;
  std::vector<rt::Target> targets;
  /// The newest first. Code as text needs just one.
  std::vector<Architecture> architectures = {{}};
  /// Types for generics, integers for `@static` values and likely dummies, and the rank of `...`.
  Definitions definitions;
};

/// Kernels that are planned ahead of any call: for each target the variants for large contiguous
/// arrays, then the general one. The same input gives the same bytes. Use it `onLargeStack`.
class Build {
 public:
  /// Throws `ArgumentError` for a definition that is missing, unknown or of the wrong kind.
  Build(Compilation& compilation, BuildOptions options);

  /// Each kernel's IR, then its lowered functions.
  std::string printIr() const;
  /// LLVM IR or assembly, as one module.
  std::string printCode(rt::Target target, codegen::Form form) const;

  struct Files {
    std::string object;
    std::string header;
  };
  Files link() const;

 private:
  struct Planned {
    std::size_t index = 0;
    std::string symbol;
    std::vector<Analysed> instances;
    std::vector<middle::Lowered> variants;
    std::vector<Architecture> architectures;  ///< One for each variant.
  };

  void plan(Planned& kernel, const Defined& defined, const middle::TargetInfo& target) const;
  std::vector<ir::Function> functionsFor(rt::Target target) const;

  Compilation& compilation_;
  BuildOptions options_;
  std::vector<Planned> kernels_;
};

}  // namespace ndk::driver
