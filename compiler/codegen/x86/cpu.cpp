#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/common/effort.h"
#include "compiler/codegen/common/emitter.h"
#include "compiler/codegen/common/unit.h"
#include "compiler/codegen/x86/stop_checks.h"
#include "compiler/codegen/x86/workarounds.h"
#include "compiler/support/invariant.h"
#include "runtime/support/instruction_set.h"

namespace ndk::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

/// One for each `rt::InstructionSet`.
constexpr std::array<Processor, 3> kLevels{{
    {.convertsFloat16 = false, .vectorBits = 128, .name = "x86-64"},
    {.vectorBits = 256, .name = "x86-64-v3"},
    {.vectorBits = 512, .name = "x86-64-v4"},
}};

const Processor& hostLevel() { return kLevels[static_cast<std::size_t>(rt::instructionSet())]; }

/// Found once, since each query of the processor traps in a virtual machine.
const Machine& hostMachine() {
  static const Machine host = [] {
    if (rt::isInstructionSetCapped()) return Machine{kTriple, hostLevel().name, ""};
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

/// Gives the effort that was spent.
Effort optimise(Unit& unit, bool hurries) {
  unit.run("function(sroa,early-cse,simplifycfg)");
  const Effort effort = hurries ? Effort::Least : effortFor(unit.module());
  if (effort == Effort::Least) unit.hurryBackEnd();
  spareLongLoops(unit.module());
  if (hasLongBlocks(unit.module())) {
    // What does not change in a loop could not leave it afterwards.
    if (effort != Effort::Least) unit.run("function(loop-mssa(licm<allowspeculation>))");
    outlineLongBlocks(unit.module());
  }
  if (effort == Effort::Full) unit.run("default<O3>");
  return effort;
}

}  // namespace

std::string compileForCpu(std::span<const ir::Function> functions, const CpuOptions& options,
                          Form form) {
  const Machine machine = options.forThisMachine ? hostMachine() : Machine{kTriple, "x86-64", ""};
  Processor processor = options.forThisMachine ? hostLevel() : kLevels[0];
  processor.name = nullptr;
  processor.hasSleef = processor.heedsStop = options.forThisMachine;
  const auto wider = std::span(kLevels).last(options.forThisMachine ? 0 : kLevels.size() - 1);
  return Unit::compile(machine, form, [&](Unit& unit) {
    unit.module().setPICLevel(llvm::PICLevel::BigPIC);
    for (const DataSymbol& symbol : options.data) addData(unit.module(), symbol);
    for (const ir::Function& function : functions)
      emitFunction(unit.module(), function, processor, wider);
    unit.verify();
    const Effort effort = optimise(unit, options.hurries);
    fenceMaskedStores(unit.module());
    fenceShiftedProducts(unit.module());
    addStopChecks(unit.module(), effort);
  });
}

std::string hostProcessor() { return hostMachine().processor + " " + hostMachine().features; }

}  // namespace ndk::codegen
