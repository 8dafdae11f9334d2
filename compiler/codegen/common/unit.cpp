#include "compiler/codegen/common/unit.h"

#include <llvm-c/Target.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "compiler/codegen/common/workarounds.h"
#include "compiler/support/invariant.h"

namespace ndk::codegen {
namespace {

/// Thrown through LLVM's own frames, which do not clean up after themselves.
struct FatalError : InternalError {
  using InternalError::InternalError;
};

/// This library's copy of LLVM is private, so its handler and registry are ours to set.
void initialiseLlvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
      throw FatalError(std::string("code generation failed: ") + reason);
    });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
}

void recordError(const llvm::DiagnosticInfo* diagnostic, void* error) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(error));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

struct WithoutStrengthReduction : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef name, llvm::StringRef) const override {
    return name != "slsr";
  }
};

std::unique_ptr<llvm::TargetMachine> createMachine(const Machine& machine) {
  const llvm::Triple triple(machine.triple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target) throw InternalError(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;  // Each operation says if it may be fused.
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, machine.processor, machine.features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

}  // namespace

Unit::Unit(const Machine& machine, Form form)
    : machine_(createMachine(machine)),
      context_(std::make_unique<llvm::LLVMContext>()),
      module_(std::make_unique<llvm::Module>("ndkernel", *context_)) {
  context_->setDiagnosticHandlerCallBack(recordError, &error_);
  context_->setDiscardValueNames(form != Form::LlvmIr);
  module_->setTargetTriple(machine_->getTargetTriple());
  module_->setDataLayout(machine_->createDataLayout());
}

Unit::~Unit() = default;

std::string Unit::compile(const Machine& machine, Form form,
                          const std::function<void(Unit&)>& build) {
  initialiseLlvm();
  std::unique_ptr<Unit> unit(new Unit(machine, form));
  // What LLVM left half done cannot safely be destroyed.
  const auto abandon = [&] { [[maybe_unused]] const Unit* abandoned = unit.release(); };
  try {
    build(*unit);
    return unit->output(form);
  } catch (const FatalError&) {
    abandon();
    throw;
  } catch (const std::bad_alloc&) {
    abandon();
    throw;
  }
}

void Unit::verify() const {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(*module_, &stream)) throw InternalError("malformed code: " + problems);
}

void Unit::run(const std::string& pipeline) {
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::PassBuilder builder(machine_.get(), tuning, std::nullopt, &callbacks);
  guardPasses(builder, callbacks);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager cycles;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(cycles);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, cycles, modules);

  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
    throw InternalError(llvm::toString(std::move(error)));
  }
  passes.run(*module_, modules);
  throwIfFailed();
}

void Unit::hurryBackEnd() { machine_->setOptLevel(llvm::CodeGenOptLevel::None); }

void Unit::skipStrengthReduction() {
  gate_ = std::make_unique<WithoutStrengthReduction>();
  context_->setOptPassGate(*gate_);
}

std::string Unit::output(Form form) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (form == Form::LlvmIr) {
    module_->print(stream, nullptr);
  } else {
    llvm::legacy::PassManager passes;
    const auto type = form == Form::Object ? llvm::CodeGenFileType::ObjectFile
                                           : llvm::CodeGenFileType::AssemblyFile;
    invariant(!machine_->addPassesToEmitFile(passes, stream, nullptr, type),
              "the target has no such form of output");
    passes.run(*module_);
  }
  throwIfFailed();
  return std::string(bytes);
}

void Unit::throwIfFailed() const {
  if (!error_.empty()) throw InternalError("code generation failed: " + error_);
}

}  // namespace ndk::codegen
