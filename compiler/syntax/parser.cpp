#include "compiler/syntax/parser.h"

#include "compiler/syntax/grammar.h"
#include "compiler/syntax/scanner.h"

namespace ndk::syntax {

std::unique_ptr<File> parse(const SourceFile& source, Diagnostics& diagnostics) {
  if (!checkCharacters(source, diagnostics)) return nullptr;
  auto file = std::make_unique<File>();
  Builder builder(source, *file, diagnostics);
  tao::pegtl::memory_input<tao::pegtl::tracking_mode::lazy> input(source.text(), "");
  try {
    tao::pegtl::parse<grammar::File>(input, builder);
  } catch (const ParseAbandoned&) {
    return nullptr;
  }
  return builder.hasFailed() ? nullptr : std::move(file);
}

}  // namespace ndk::syntax
