#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/verifier.h"
#include "compiler/sema/frontend.h"

namespace ndk::testing {

struct Compiled {
  std::optional<sema::CheckedFile> program;
  std::vector<ir::Kernel> kernels;  ///< Those that had no error; each has been verified.
  std::string messages;
};

/// Checks `text` and lowers each kernel, with `generic` for every generic type, 3 for every
/// `@static` value and two leading dims.
inline Compiled compile(std::string text, DType generic = DType::Float32,
                        std::string fileName = "test.ndk") {
  const auto source = std::make_shared<SourceFile>(std::move(fileName), std::move(text));
  Diagnostics diagnostics;
  Compiled result{sema::check(source, diagnostics)};
  for (std::size_t k = 0; result.program && k < result.program->kernels.size(); ++k) {
    const sema::KernelInfo& info = result.program->kernels[k];
    const sema::Instance instance{std::vector(info.signature.generics.size(), generic),
                                  std::vector<std::int64_t>(info.statics.size(), 3),
                                  info.signature.leading ? 2 : 0};
    if (auto kernel = sema::lower(*result.program, k, instance, diagnostics)) {
      ir::verify(*kernel);
      result.kernels.push_back(std::move(*kernel));
    }
  }
  result.messages = diagnostics.render(*source);
  return result;
}

inline bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace ndk::testing
