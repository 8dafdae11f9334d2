#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/emitter.h"
#include "compiler/codegen/unit.h"
#include "compiler/support/invariant.h"

namespace ndk::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

/// Found once, since each query of the processor traps in a virtual machine.
const Machine& hostMachine() {
  static const Machine host = [] {
    std::vector<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
    }
    std::ranges::sort(features);
    return Machine{kTriple, llvm::sys::getHostCPUName().str(), llvm::join(features, ",")};
  }();
  return host;
}

void addData(llvm::Module& module, const DataSymbol& symbol) {
  invariant(!module.getNamedValue(symbol.name), "two symbols share a name");
  llvm::Constant* bytes =
      llvm::ConstantDataArray::getString(module.getContext(), symbol.bytes, false);
  auto* data = new llvm::GlobalVariable(module, bytes->getType(), true,
                                        llvm::GlobalValue::ExternalLinkage, bytes, symbol.name);
  data->setAlignment(llvm::Align(16));
}

/// The vectorisers, and then the back end, take time that grows faster than a function does, so
/// the largest functions go without them.
void optimise(Unit& unit) {
  constexpr unsigned kMostVectorised = 8'000;
  constexpr unsigned kMostOptimised = 20'000;
  const auto exceeds = [&](unsigned limit) {
    return std::ranges::any_of(unit.module(), [&](const llvm::Function& function) {
      return function.getInstructionCount() > limit;
    });
  };
  unit.run("function(sroa,early-cse,simplifycfg)");
  if (!exceeds(kMostVectorised)) {
    unit.run("default<O3>");
  } else if (exceeds(kMostOptimised)) {
    unit.hurryBackEnd();
  }
}

}  // namespace

std::string compileForCpu(std::span<const ir::Function> functions, const CpuOptions& options,
                          Form form) {
  const Machine machine = options.forThisMachine ? hostMachine() : Machine{kTriple, "x86-64", ""};
  const Processor processor{.convertsFloat16 = machine.features.find("+f16c") != std::string::npos};
  return Unit::compile(machine, form, [&](Unit& unit) {
    unit.module().setPICLevel(llvm::PICLevel::BigPIC);
    for (const DataSymbol& symbol : options.data) addData(unit.module(), symbol);
    for (const ir::Function& function : functions) emitFunction(unit.module(), function, processor);
    unit.verify();
    optimise(unit);
  });
}

std::string hostProcessor() { return hostMachine().processor + " " + hostMachine().features; }

}  // namespace ndk::codegen
