#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "compiler/driver/ahead_of_time.h"
#include "compiler/driver/atomic_file.h"
#include "compiler/driver/large_stack.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"
#include "tools/ndkc/tracing.h"

namespace ndk::cli {
namespace {

namespace fs = std::filesystem;
using rt::Target;

/// The one architecture whose own instructions the compiler uses.
constexpr std::string_view kHopperAlone = "sm_90a";

int parseArchitecture(std::string_view name) {
  constexpr int kOldest = 70;
  if (name == kHopperAlone) name.remove_suffix(1);
  int number = 0;
  if (name.starts_with("sm_")) {
    const auto [end, error] = std::from_chars(name.begin() + 3, name.end(), number);
    if (error == std::errc() && end == name.end() && number >= kOldest && number < 1000) {
      return number;
    }
  }
  throw UsageError(
      fmt::format("--arch {}: it must be sm_{} or later, such as sm_90; only sm_90a has a letter",
                  name, kOldest));
}

/// An object serves each generation with plans of its own. Code as text is one module.
std::vector<driver::Architecture> architecturesOf(const Invocation& invocation) {
  const std::string& name = invocation.architecture;
  if (!name.empty()) return {{parseArchitecture(name), name == kHopperAlone}};
  if (invocation.emit != "obj") return {{}};
  return {{.number = 90, .isExact = true}, {80}, {75}};
}

/// Code as text is one module, so it is for one target unless more are asked for.
std::vector<Target> targetsOf(const Invocation& invocation) {
  const std::string& emit = invocation.emit;
  const auto wants = [&](std::string_view name) {
    return invocation.targets.empty() || std::ranges::count(invocation.targets, name) > 0;
  };
  if (emit == "ptx" && !wants("cuda")) throw UsageError("--emit ptx needs --target cuda");
  if (emit == "ptx" || (emit == "llvm" && invocation.targets.empty())) return {Target::Cuda};
  if (emit == "asm" && invocation.targets.empty()) return {Target::Cpu};
  std::vector<Target> targets;
  if (wants("cuda")) targets.push_back(Target::Cuda);
  if (wants("cpu")) targets.push_back(Target::Cpu);
  return targets;
}

/// What `.o` and `.h` are added to.
std::string outputStem(const Invocation& invocation, const std::string& firstKernel) {
  std::string stem =
      invocation.file == "-" ? firstKernel : fs::path(invocation.file).stem().string();
  if (!invocation.output) return stem;
  const std::string& path = *invocation.output;
  if (path == "-") throw UsageError("an object and its header cannot go to standard output");
  if (path.ends_with('/')) return path + stem;
  return path.ends_with(".o") ? path.substr(0, path.size() - 2) : path;
}

void writeObject(const std::string& stem, const driver::Build& build) {
  driver::AtomicFile object(stem + ".o");
  driver::AtomicFile header(stem + ".h");
  const driver::Build::Files files = build.link();
  object.write(files.object);
  header.write(files.header);
  header.flush();  // A full disk must not leave a new object beside an old header.
  object.commit();
  header.commit();
}

void writeText(const Invocation& invocation, const std::string& text) {
  if (invocation.output.value_or("-") == "-") return print(text);
  driver::AtomicFile file(*invocation.output);
  file.write(text);
  file.commit();
}

std::string escapedForMake(const fs::path& path) {
  std::string escaped;
  for (const char c : fs::absolute(path).string()) {
    if (c == ' ' || c == '#' || c == '$') escaped += c == '$' ? '$' : '\\';
    escaped += c;
  }
  return escaped;
}

/// Each import also gets an empty rule, so that Make goes on once that file is gone.
void writeDepfile(const Invocation& invocation, const driver::Module& module) {
  const std::string stem = outputStem(invocation, module.signature(0).name);
  std::string text = escapedForMake(stem + ".o") + ':', rules;
  if (invocation.file != "-") text += ' ' + escapedForMake(invocation.file);
  for (const syntax::ImportedFile& file : module.compilation().options().imports) {
    text += ' ' + escapedForMake(file.path);
    rules += escapedForMake(file.path) + ":\n";
  }
  driver::AtomicFile file(invocation.depfile.value_or(""));
  file.write(text + '\n' + rules);
  file.commit();
}

void writeCode(const Invocation& invocation, const driver::Build& build,
               const driver::BuildOptions& options, const std::string& firstKernel) {
  if (invocation.emit == "obj") return writeObject(outputStem(invocation, firstKernel), build);
  const auto form = invocation.emit == "llvm" ? codegen::Form::LlvmIr : codegen::Form::Assembly;
  std::string text;
  for (const Target target : options.targets) text += build.printCode(target, form);
  writeText(invocation, text);
}

void emit(const Invocation& invocation, driver::BuildOptions options, middle::Trace& trace) {
  const driver::Module module = loadModule(invocation.file, Caching::Off, &trace);
  if (invocation.emit == "ast") {
    return writeText(invocation, sema::printTree(module.compilation().checked()));
  }
  options.kernels = kernelsNamed(module, invocation.kernel);
  for (const std::size_t kernel : invocation.vjp ? options.kernels : std::vector<std::size_t>()) {
    const std::size_t gradient = gradientOf(module, kernel);
    if (!module.signature(gradient).results.empty()) options.kernels.push_back(gradient);
  }
  const driver::Build build(module.compilation(), options);
  printWarnings(module);
  if (invocation.emit == "ir") return writeText(invocation, build.printIr());
  module.compilation().runner().time("(generate code)", [&] {
    writeCode(invocation, build, options, module.signature(options.kernels[0]).name);
  });
  if (invocation.depfile) writeDepfile(invocation, module);
}

}  // namespace

void compile(const Invocation& invocation) {
  if (invocation.depfile && invocation.emit != "obj")
    throw UsageError("--depfile needs --emit obj");
  driver::BuildOptions options{.targets = targetsOf(invocation),
                               .architectures = architecturesOf(invocation)};
  for (const auto& [name, value] : parseAssignments(invocation.assignments)) {
    options.definitions[name] = value;
  }
  middle::Trace trace = traceFor(invocation);
  driver::runOnLargeStack([&] { emit(invocation, options, trace); });
  finishTrace(invocation, trace);
}

}  // namespace ndk::cli
