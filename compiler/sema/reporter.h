#pragma once

#include <fmt/core.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/support/diagnostics.h"
#include "runtime/support/types.h"

namespace ndk::sema {

/// Thrown when checking cannot usefully go on. The reason has been reported.
struct Abandoned {};

/// Reports each fault once, however often the func that holds it is inlined.
class Reporter {
 public:
  explicit Reporter(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  template <class... Args>
  Diagnostic& error(std::string_view name, SourceRange range, fmt::format_string<Args...> format,
                    const Args&... args) {
    return report(Severity::Error, name, range, format, fmt::make_format_args(args...));
  }

  template <class... Args>
  Diagnostic& warning(std::string_view name, SourceRange range, fmt::format_string<Args...> format,
                      const Args&... args) {
    return report(Severity::Warning, name, range, format, fmt::make_format_args(args...));
  }

  template <class... Args>
  [[noreturn]] void pastLimit(SourceRange range, fmt::format_string<Args...> format,
                              const Args&... args) {
    report(Severity::Error, "limit", range, format, fmt::make_format_args(args...));
    throw Abandoned{};
  }

  /// Repeats count too.
  std::size_t errorCount() const { return errorCount_; }

  /// The call in a kernel that is being inlined; each report gets a note there.
  std::optional<SourceRange> call;
  std::vector<SourceRange> literalWork;  ///< For the `ir::Kernel`.

 private:
  Diagnostic& report(Severity severity, std::string_view name, SourceRange range,
                     fmt::string_view format, fmt::format_args args);

  Diagnostics& diagnostics_;
  std::set<std::pair<std::uint32_t, std::string_view>> seen_;
  std::size_t errorCount_ = 0;
  std::size_t distinctErrors_ = 0;
  Diagnostic repeat_;
};

/// An operator or a call, for code that reports on values without knowing the tree.
struct Operation {
  Reporter& reporter;
  std::string_view name;
  SourceRange range;
  std::optional<DType> type;  ///< The one in angle brackets after the name.
};

}  // namespace ndk::sema
