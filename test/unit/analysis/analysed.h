#pragma once

#include <algorithm>
#include <stdexcept>

#include "compiler/analysis/safety/analyse.h"
#include "compiler/ir/simplify.h"
#include "compiler/sema/frontend.h"

namespace ndk::test {

/// A kernel at each stage up to the analysis. Throws if the front end refuses it.
struct Analysed {
  explicit Analysed(const std::string& text)
      : file(std::make_shared<SourceFile>("kernel.ndk", text)) {
    const auto program = sema::check(file, diagnostics);
    const auto kernelAsWritten = program ? sema::lower(*program, 0, {}, diagnostics) : std::nullopt;
    if (!kernelAsWritten) throw std::invalid_argument(messages());
    normalised = lowered = *kernelAsWritten;
    ir::normalise(normalised);
    kernel = normalised;
    facts = safety::analyse(kernel, *file, diagnostics);
  }

  std::string messages() const { return diagnostics.render(*file); }
  bool reports(std::string_view name) const {
    return std::ranges::any_of(diagnostics.all(),
                               [&](const Diagnostic& each) { return each.name == name; });
  }

  std::shared_ptr<SourceFile> file;
  Diagnostics diagnostics;
  ir::Kernel lowered;
  ir::Kernel normalised;
  ir::Kernel kernel;
  safety::Facts facts;
};

}  // namespace ndk::test
