#include "compiler/sema/reporter.h"

#include "compiler/support/limits.h"

namespace ndk::sema {

Diagnostic& Reporter::report(Severity severity, std::string_view name, SourceRange range,
                             fmt::string_view format, fmt::format_args args) {
  const bool isError = severity == Severity::Error;
  if (isError) ++errorCount_;
  if (!seen_.emplace(range.begin, name).second) return repeat_ = {};
  if (isError && ++distinctErrors_ > kMaxErrors) throw Abandoned{};
  std::string message = fmt::vformat(format, args);
  Diagnostic& diagnostic = isError ? diagnostics_.error(name, range, std::move(message))
                                   : diagnostics_.warning(name, range, std::move(message));
  if (call) diagnostic.note(*call, "in this call");
  return diagnostic;
}

}  // namespace ndk::sema
