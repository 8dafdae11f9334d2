#include "compiler/syntax/parser.h"

#include "compiler/syntax/c_types.h"
#include "compiler/syntax/grammar.h"
#include "compiler/syntax/scanner.h"

namespace ndk::syntax {

namespace {

bool parseFile(const SourceFile& source, SourceRange range, Builder&& builder) {
  const char* text = source.text().data();
  tao::pegtl::memory_input<tao::pegtl::tracking_mode::lazy> input(text + range.begin,
                                                                  text + range.end, "");
  try {
    tao::pegtl::parse<grammar::File>(input, builder);
  } catch (const ParseAbandoned&) {
    return false;
  }
  return !builder.hasFailed();
}

}  // namespace

std::unique_ptr<File> parse(const SourceFile& source, Diagnostics& diagnostics) {
  // A file sees more than any that it imports, so this puts it after them.
  std::vector<SourceFile::File> files = source.files();
  std::ranges::sort(
      files, {}, [](const auto& file) { return std::pair(file.visible.size(), file.range.begin); });
  for (const SourceFile::File& file : files) {
    if (!checkCharacters(source, file.range, diagnostics)) return nullptr;
  }
  auto tree = std::make_unique<File>();
  for (const SourceFile::File& file : files) {
    std::set<std::string_view> typesOfC = undeclaredTypesOfC(source.textOf(file.range));
    const auto eraseImported = [&](const auto& items) {
      for (const auto& item : items) {
        if (typesOfC.contains(item.name.text) &&
            source.sees(*typesOfC.find(item.name.text), item.name.text))
          typesOfC.erase(item.name.text);
      }
    };
    eraseImported(tree->funcs);
    eraseImported(tree->constants);
    eraseImported(tree->kernels);
    if (!parseFile(source, file.range,
                   {source.textUpTo(file.range.end), typesOfC, *tree, diagnostics}))
      return nullptr;
  }
  std::ranges::sort(tree->kernels, {}, [](const Kernel& kernel) { return kernel.range.begin; });
  return tree;
}

}  // namespace ndk::syntax
