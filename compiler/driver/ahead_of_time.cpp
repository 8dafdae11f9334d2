#include "compiler/driver/ahead_of_time.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "compiler/driver/header.h"
#include "compiler/driver/likely_call.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/traverse.h"
#include "compiler/support/text.h"
#include "ndk/error.h"
#include "runtime/serialise.h"

namespace ndk::driver {
namespace {

using rt::Target;

/// Numbers the guards of several variants, so that equal ones get equal numbers.
class GuardNumbers {
 public:
  std::set<int> of(const rt::Variant& variant) {
    std::vector<int> numbers;
    for (rt::SizeNode node : variant.sizes) {
      if (node.op >= rt::SizeOp::Add) {
        node.a = numbers[node.a];
        if (node.op != rt::SizeOp::Wrap) node.b = numbers[node.b];
        if (node.op == rt::SizeOp::Select) node.c = numbers[node.c];
      }
      const int next = static_cast<int>(known_.size());
      numbers.push_back(known_.try_emplace({node.op, node.a, node.b, node.c}, next).first->second);
    }
    std::set<int> guards;
    for (const rt::SizeId guard : variant.guards) guards.insert(numbers[guard]);
    return guards;
  }

 private:
  std::map<std::tuple<rt::SizeOp, std::int64_t, int, int>, int> known_;
};

/// Imagined calls, ending with nothing, which stands for every other call.
std::vector<std::optional<rt::Binding>> callsToPlanFor(const sema::KernelInfo& info,
                                                       const Defined& defined, Target target,
                                                       int leadingRank) {
  constexpr int kLikelyLeadingDims = 4;
  if (defined.instances().size() > 1 && (leadingRank == 0 || leadingRank > kLikelyLeadingDims)) {
    return {std::nullopt};
  }
  std::vector<std::optional<rt::Binding>> calls;
  for (const Sizing sizing : {Sizing::Round, Sizing::Odd}) {
    try {
      calls.emplace_back(likelyCall(info, defined.call(), target, sizing, leadingRank));
    } catch (const ArgumentError&) {
      // The signature does not admit such sizes, so such a call is not likely.
    }
  }
  calls.emplace_back();
  return calls;
}

/// Vector code for each instruction set at these rare ranks of `...` would take most of the time
/// that a build does.
void keepRareRankScalar(int leadingRank, schedule::Schedule& planned) {
  constexpr int kCommonLeadingDims = 6;
  if (leadingRank <= kCommonLeadingDims) return;
  for (ir::Function& function : planned.functions) {
    ir::forEachStmt(function.body, [](ir::Stmt& stmt) { stmt.acrossItems = false; });
  }
}

/// Leaves out the ranks of `...` at which the kernel has an error, unless that is all of them.
std::vector<Analysed> analyseEach(Compilation& compilation, std::size_t kernel,
                                  const Defined& defined) {
  std::vector<Analysed> instances;
  std::exception_ptr firstError;
  for (const sema::Instance& instance : defined.instances()) {
    try {
      instances.push_back(compilation.analyse(kernel, instance));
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
  for (int number = file.positionOf(range.begin).line - 1; number >= 1; --number) {
    std::string_view line = trimmed(file.line(number));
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

void checkNames(const sema::Program& program, const BuildOptions& options) {
  for (const auto& [name, value] : options.definitions) {
    const auto takesIt = [&](std::size_t kernel) {
      return isDefinable(program.kernels[kernel], name);
    };
    if (std::ranges::any_of(options.kernels, takesIt)) continue;
    throw ArgumentError(fmt::format("-D {}={}: no generic, dummy or @static input is named `{}`",
                                    name, value, name));
  }
}

/// Differs between any two builds that could meet in one program.
std::size_t fingerprint(const SourceFile& file, const BuildOptions& options) {
  std::string text = fmt::format("{}\n{}\n{}", file.name(), file.text(), options.architecture);
  for (const Target target : options.targets) text += nameOf(target);
  for (const auto& [name, value] : options.definitions) text += fmt::format(" {}={}", name, value);
  return std::hash<std::string>()(text);
}

}  // namespace

Build::Build(Compilation& compilation, BuildOptions options)
    : compilation_(compilation), options_(std::move(options)) {
  checkNames(compilation.program(), options_);
  const std::size_t build = fingerprint(compilation.source(), options_);
  for (const std::size_t index : options_.kernels) {
    const Defined defined(compilation.program().kernels[index], options_.definitions);
    Planned& kernel = kernels_.emplace_back(index);
    kernel.symbol = fmt::format("{}_{:016x}", compilation.symbolOf(index), build);
    kernel.instances = analyseEach(compilation, index, defined);
    for (const Target target : options_.targets) {
      for (const Analysed& analysed : kernel.instances)
        planTarget(kernel, analysed, target, defined);
    }
  }
}

void Build::planTarget(Planned& kernel, const Analysed& analysed, Target target,
                       const Defined& defined) const {
  const sema::KernelInfo& info = compilation_.program().kernels[kernel.index];
  ir::Context& context = *analysed.kernel.context;
  GuardNumbers numbers;
  std::vector<std::set<int>> earlier;
  for (const auto& call : callsToPlanFor(info, defined, target, analysed.instance.leadingRank)) {
    schedule::Request request = compilation_.requestFor(analysed, target);
    request.aheadOfTime = true;
    request.symbolPrefix = fmt::format("{}_v{}", kernel.symbol, kernel.variants.size());
    if (call) {
      request.call = &*call;
      const auto dummies = defined.call().dummies;
      for (int i = 0; i < std::ssize(dummies); ++i) {
        if (dummies[i])
          request.guards.push_back(eq(context.size(rt::SizeOp::Dummy, i), *dummies[i]));
      }
    }
    schedule::Schedule planned = compilation_.plan(request);
    const std::set<int> guards = numbers.of(planned.variant);
    const auto admitsItsCalls = [&](const auto& other) {
      return std::ranges::includes(guards, other);
    };
    if (std::ranges::any_of(earlier, admitsItsCalls)) continue;
    earlier.push_back(guards);
    if (defined.instances().size() > 1) keepRareRankScalar(analysed.instance.leadingRank, planned);
    kernel.variants.push_back(std::move(planned));
  }
}

std::vector<ir::Function> Build::functionsFor(Target target) const {
  std::vector<ir::Function> functions;
  for (const Planned& kernel : kernels_) {
    for (const schedule::Schedule& planned : kernel.variants) {
      if (planned.variant.target != target) continue;
      functions.insert(functions.end(), planned.functions.begin(), planned.functions.end());
    }
  }
  return functions;
}

codegen::GpuOptions Build::gpuOptions() const {
  return {options_.architecture, compilation_.options().libdevice};
}

std::string Build::printIr() const {
  std::vector<std::string> parts;
  for (const Planned& kernel : kernels_) {
    for (const Analysed& analysed : kernel.instances) parts.push_back(ir::print(analysed.kernel));
    for (const schedule::Schedule& planned : kernel.variants) {
      for (const ir::Function& function : planned.functions) parts.push_back(ir::print(function));
    }
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string Build::printCode(Target target, codegen::Form form) const {
  const std::vector<ir::Function> functions = functionsFor(target);
  if (target == Target::Cuda) return codegen::compileForGpu(functions, gpuOptions(), form);
  return codegen::compileForCpu(functions, {.forThisMachine = false}, form);
}

Build::Files Build::link() const {
  std::vector<rt::Descriptor> descriptors(kernels_.size());
  std::vector<HeaderKernel> declarations;
  codegen::CpuOptions object{.forThisMachine = false};
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const sema::KernelInfo& info = compilation_.program().kernels[kernels_[i].index];
    descriptors[i].signature = info.signature;
    for (const schedule::Schedule& planned : kernels_[i].variants) {
      rt::Variant& variant = descriptors[i].variants.emplace_back(planned.variant);
      if (variant.target != Target::Cuda) continue;
      variant.code = codegen::compileForGpu(planned.functions, gpuOptions());
    }
    const std::string symbol = kernels_[i].symbol + "_descriptor";
    object.data.push_back({symbol, rt::serialise(descriptors[i])});
    declarations.push_back(
        {&descriptors[i], symbol, commentAbove(compilation_.source(), info.range)});
  }
  return {codegen::compileForCpu(functionsFor(Target::Cpu), object), generateHeader(declarations)};
}

}  // namespace ndk::driver
