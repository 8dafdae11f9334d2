#include "compiler/driver/ahead_of_time.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/driver/header.h"
#include "compiler/driver/plan_ahead.h"
#include "compiler/ir/printer.h"
#include "compiler/support/text.h"
#include "ndk/error.h"
#include "runtime/descriptor/serialise.h"

namespace ndk::driver {
namespace {

using rt::Target;

/// Leaves out the ranks of `...` at which the kernel has an error, unless that is all of them.
std::vector<Analysed> analyseEach(Compilation& compilation, std::size_t kernel,
                                  const Defined& defined) {
  std::vector<Analysed> instances;
  std::exception_ptr firstError;
  for (const sema::Instance& instance : defined.instances()) {
    try {
      instances.push_back(compilation.analyse(kernel, instance));
    } catch (const LimitError&) {
      if (instances.empty()) throw;
      break;  // Higher ranks are past it too.
    } catch (const CompileError&) {
      if (!firstError) firstError = std::current_exception();
    }
  }
  if (instances.empty()) std::rethrow_exception(firstError);
  return instances;
}

/// The comment that ends on the line above `range`, without its marks.
std::string commentAbove(const SourceFile& file, SourceRange range) {
  std::vector<std::string_view> lines;
  bool inBlock = false;
  for (range = file.lineAt(range.begin); range.begin > 0;) {
    range = file.lineAt(range.begin - 1);
    std::string_view line = trimmed(file.textOf(range));
    if (lines.empty() && !line.starts_with("//") && line.ends_with("*/")) {
      inBlock = true;
      line.remove_suffix(2);
    }
    if (!inBlock && !line.starts_with("//")) break;
    const bool opensBlock = inBlock && line.find("/*") != std::string_view::npos;
    if (opensBlock && !line.starts_with("/*")) return {};  // It remarks on the code before it.
    line.remove_prefix(std::min(line.find_first_not_of("/*"), line.size()));
    lines.insert(lines.begin(), trimmed(line));
    if (opensBlock) break;
  }
  return std::string(trimmed(fmt::format("{}", fmt::join(lines, "\n"))));
}

void checkNames(const Compilation& compilation, const BuildOptions& options) {
  for (const auto& [name, value] : options.definitions) {
    const auto takesIt = [&](std::size_t kernel) {
      return isDefinable(compilation.info(kernel), name);
    };
    if (std::ranges::any_of(options.kernels, takesIt)) continue;
    throw ArgumentError(fmt::format("-D {}={}: no generic, dummy or @static input is named `{}`",
                                    name, value, name));
  }
}

codegen::GpuOptions gpuOptions(Architecture architecture) {
  return {.architecture = architecture.number, .isExact = architecture.isExact};
}

/// Differs between any two builds that could meet in one program.
std::size_t fingerprint(const SourceFile& file, const BuildOptions& options) {
  std::string text = fmt::format("{}\n{}\n", file.name(), file.text());
  for (const auto& [number, isExact] : options.architectures)
    text += fmt::format("{}{}", number, isExact ? "a" : "");
  for (const Target target : options.targets) text += nameOf(target);
  for (const auto& [name, value] : options.definitions) text += fmt::format(" {}={}", name, value);
  return std::hash<std::string>()(text);
}

}  // namespace

Build::Build(Compilation& compilation, BuildOptions options)
    : compilation_(compilation), options_(std::move(options)) {
  checkNames(compilation, options_);
  const std::size_t build = fingerprint(compilation.source(), options_);
  for (const std::size_t index : options_.kernels) {
    const Defined defined(compilation.info(index), options_.definitions);
    Planned& kernel = kernels_.emplace_back(index);
    kernel.symbol = fmt::format("{}_{:016x}", compilation.symbolOf(index), build);
    kernel.instances = analyseEach(compilation, index, defined);
    for (const Target kind : options_.targets) {
      if (kind == Target::Cpu) {
        plan(kernel, defined, middle::cpuTarget(rt::InstructionSet::Baseline));
        continue;
      }
      for (const auto& [number, isExact] : options_.architectures)
        plan(kernel, defined, middle::gpuTarget(kind, number, isExact));
    }
  }
}

void Build::plan(Planned& kernel, const Defined& defined, const middle::TargetInfo& target) const {
  for (const Analysed& analysed : kernel.instances)
    planAhead({compilation_, kernel.index, analysed, defined, target, kernel.symbol},
              kernel.variants);
  kernel.architectures.resize(kernel.variants.size(), {target.architecture, target.isExact});
}

std::vector<ir::Function> Build::functionsFor(Target target) const {
  std::vector<ir::Function> functions;
  for (const Planned& kernel : kernels_) {
    for (const middle::Lowered& planned : kernel.variants) {
      if (planned.variant.target != target) continue;
      functions.insert(functions.end(), planned.functions.begin(), planned.functions.end());
    }
  }
  return functions;
}

std::string Build::printIr() const {
  std::vector<std::string> parts;
  for (const Planned& kernel : kernels_) {
    for (const Analysed& analysed : kernel.instances) parts.push_back(ir::print(analysed.kernel));
    for (const middle::Lowered& planned : kernel.variants) {
      for (const ir::Function& function : planned.functions) parts.push_back(ir::print(function));
    }
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string Build::printCode(Target target, codegen::Form form) const {
  const std::vector<ir::Function> functions = functionsFor(target);
  if (target == Target::Cuda)
    return codegen::compileForGpu(functions, gpuOptions(options_.architectures[0]), form);
  return codegen::compileForCpu(functions, {.forThisMachine = false}, form);
}

Build::Files Build::link() const {
  std::vector<rt::Descriptor> descriptors(kernels_.size());
  std::vector<HeaderKernel> declarations;
  codegen::CpuOptions object{.forThisMachine = false};
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const sema::KernelInfo& info = compilation_.info(kernels_[i].index);
    descriptors[i].signature = info.signature;
    for (std::size_t v = 0; v < kernels_[i].variants.size(); ++v) {
      const middle::Lowered& planned = kernels_[i].variants[v];
      rt::Variant& variant = descriptors[i].variants.emplace_back(planned.variant);
      if (variant.target != Target::Cuda) continue;
      variant.code =
          codegen::compileForGpu(planned.functions, gpuOptions(kernels_[i].architectures[v]));
    }
    const std::string symbol = kernels_[i].symbol + "_descriptor";
    object.data.push_back({symbol, rt::serialise(descriptors[i])});
    declarations.push_back(
        {&descriptors[i], symbol, commentAbove(compilation_.source(), info.range)});
  }
  return {codegen::compileForCpu(functionsFor(Target::Cpu), object), generateHeader(declarations)};
}

}  // namespace ndk::driver
