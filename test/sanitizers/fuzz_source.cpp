// Any bytes, taken as a source, give an error or valid IR. No exception may escape.

#include <algorithm>
#include <random>

#include "compiler/analysis/safety/analyse.h"
#include "compiler/analysis/safety/explain.h"
#include "compiler/driver/instance.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/verifier.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"
#include "test/sanitizers/require.h"

namespace ndk::testing {
namespace {

/// Valid UTF-8, with nothing that a terminal would obey.
bool isPlainText(std::string_view text) {
  while (!text.empty()) {
    const std::optional<Character> next = firstCharacter(text);
    if (!next || (next->code < ' ' && next->code != '\n' && next->code != '\t')) return false;
    text.remove_prefix(next->bytes);
  }
  return true;
}

void analyse(const sema::CheckedFile& program, std::size_t index, Diagnostics& diagnostics) {
  const SourceFile& source = *program.source;
  const std::vector<sema::Instance> instances = driver::plausibleInstances(program.kernels[index]);
  const sema::Instance& instance = instances[source.text().size() % instances.size()];
  std::optional<ir::Kernel> kernel = sema::lower(program, index, instance, diagnostics);
  if (!kernel) return require(diagnostics.hasErrors(), "a kernel that is refused has an error");
  ir::verify(*kernel);
  ir::normalise(*kernel);
  ir::verify(*kernel);
  const safety::Facts facts = safety::analyse(*kernel, source, diagnostics);
  if (diagnostics.hasErrors()) return;
  ir::verify(*kernel);
  safety::explain(*kernel, facts, source);
}

void compile(std::string text) {
  const auto source = std::make_shared<const SourceFile>("fuzz.ndk", std::move(text));
  Diagnostics diagnostics;
  const std::optional<sema::CheckedFile> program = sema::check(source, diagnostics);
  require(program.has_value() != diagnostics.hasErrors(), "a source is accepted or has an error");
  if (program) {
    sema::printTree(*program);
    for (std::size_t k = 0; k < program->kernels.size(); ++k) analyse(*program, k, diagnostics);
  }
  const std::vector<std::string_view> names = diagnosticNames();
  for (const Diagnostic& one : diagnostics.all()) {
    require(std::ranges::find(names, one.name) != names.end(), "a diagnostic has a known name");
    require(one.range.begin <= one.range.end && one.range.end <= source->text().size(),
            "a diagnostic points into the source");
  }
  require(isPlainText(diagnostics.render(*source)), "diagnostics are plain text");
}

/// Words that may stand for each other.
const std::vector<std::string_view> kAlike[] = {
    {"bool", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64", "float16", "bfloat16",
     "float32", "float64", "complex64", "complex128", "auto"},
    {"0", "1", "2", "3", "(-1)", "64", "255", "0.5", "1u", "1j", "2147483647", "4294967296",
     "9223372036854775807", "18446744073709551615u", "(-9223372036854775807-1)", "inf", "nan"},
    {"+", "-", "*", "/", "%", "&", "|", "^", "<", ">", "<<", ">>", "==", "!=", "<=", "&&", "||"},
    {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<="},
    {"min", "max", "mod", "floor_div", "pow", "atomicAdd", "atomicMin", "atomicExch"},
    {"wrap", "nearest", "mirror", "reflect", "unchecked", "scratch"},
    {"break", "continue", "return"},
    {"serial", "parallel"}};

/// Changing bytes seldom gets past the parser, so this changes a token or repeats a statement.
void mutateCode(std::string& text, std::minstd_rand& random) {
  std::vector<syntax::Name> tokens;
  for (auto token = syntax::tokenAt(text, 0); !token.text.empty();
       token = syntax::tokenAt(text, token.range.end)) {
    tokens.push_back(token);
  }
  if (tokens.empty()) return;
  const auto pick = [&](const auto& items) { return items[random() % std::size(items)]; };
  const syntax::Name token = pick(tokens);
  const syntax::Name other = pick(tokens);
  const std::string old(token.text);
  const auto replace = [&](const std::string& by) {
    text.replace(token.range.begin, old.size(), by);
  };
  for (const auto& words : kAlike) {
    if (std::ranges::count(words, old) > 0) return replace(std::string(pick(words)));
  }
  if (old == ";") {
    const std::size_t begin = text.rfind(';', other.range.begin) + 1;
    return replace(";" + text.substr(begin, text.find(';', begin) + 1 - begin));
  }
  if (!syntax::isWordCharacter(old[0])) return;
  const bool takesWord = syntax::isWordCharacter(other.text[0]);
  const std::string operand(takesWord ? other.text : pick(kAlike[1]));
  replace(random() % 2 == 0 ? operand : "(" + old + std::string(pick(kAlike[2])) + operand + ")");
}

}  // namespace
}  // namespace ndk::testing

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, size);
  ndk::testing::mutateCode(text, random);
  return text.copy(data, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ndk::testing::compile({data, size});
  return 0;
}
