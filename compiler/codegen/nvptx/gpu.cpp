#include <fmt/format.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include <llvm/IR/IntrinsicsNVPTX.h>
#include "compiler/codegen/codegen.h"
#include "compiler/codegen/common/effort.h"
#include "compiler/codegen/common/emitter.h"
#include "compiler/codegen/common/unit.h"
#include "compiler/codegen/nvptx/respelling.h"
#include "compiler/codegen/nvptx/sincos.h"
#include "compiler/codegen/nvptx/workarounds.h"
#include "compiler/ir/queries.h"
#include "compiler/support/invariant.h"
#include "ndk/error.h"

namespace ndk::codegen {
namespace {

// Our passes have done what LLVM's standard pipelines spend most of their time on, and the
// driver optimises again, so a few passes are enough. Calls into libdevice are still single pure
// instructions during the first, which merge them and move them out of loops.
constexpr const char* kCleaning = "function(sroa,early-cse,simplifycfg)";
constexpr const char* kBeforeInlining = "function(loop-mssa(licm<allowspeculation>))";
// Drops the branches that are ruled out, once and not at each place of a call.
constexpr const char* kAfterReflection = "function(instsimplify,simplifycfg,early-cse,simplifycfg)";
constexpr const char* kAfterInlining =
    "function(loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound>,sroa<modify-cfg>,"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm<allowspeculation>),adce),globaldce";

/// The newest architecture that LLVM knows and whose code runs on `wanted`.
int knownArchitecture(int wanted) {
  constexpr int kKnown[] = {121, 120, 110, 103, 100, 90, 89, 87, 86, 80, 75, 72, 70};
  const int* found = std::ranges::find_if(kKnown, [&](int known) { return known <= wanted; });
  if (found == std::end(kKnown)) {
    throw DeviceError(fmt::format("sm_{} is too old: ndkernel needs sm_70 or later", wanted));
  }
  return *found;
}

/// PTX 8.0 loads in every CUDA 12 driver. Later architectures imply a later version.
std::string ptxVersion(std::span<const ir::Function> functions, int architecture) {
  constexpr std::size_t kMostWordsOfPtx80 = 512;
  if (architecture > 90) return "";
  const auto large = [](const ir::Function& f) { return f.arguments.size() > kMostWordsOfPtx80; };
  return std::ranges::any_of(functions, large) ? "+ptx81" : "+ptx80";
}

/// A wait can be all that is left of a product whose loop turned out to be empty.
bool usesWarpGroups(const ir::Function& function) {
  return ir::contains(function.body, ir::StmtKind::StartProduct) ||
         ir::contains(function.body, ir::StmtKind::AwaitProducts);
}

bool isFromLibdevice(const llvm::Function& function) {
  return function.getName().starts_with("__nv_") && !function.use_empty();
}

/// Reads only the table of contents; a function's body is read when it is linked.
std::unique_ptr<llvm::Module> openLibdevice(std::string path, llvm::LLVMContext& context) {
  if (path.empty()) path = findLibdevice();
  if (path.empty()) {
    throw Error(
        "this kernel's math functions need NVIDIA's libdevice.10.bc, which was not found: install "
        "the CUDA toolkit or the Python package nvidia-nvvm, or set NDK_LIBDEVICE to the file");
  }
  auto file = llvm::MemoryBuffer::getFile(path, false, false);
  if (!file) {
    throw Error(fmt::format("cannot read libdevice at '{}': {}", path, file.getError().message()));
  }
  auto library = llvm::getOwningLazyBitcodeModule(std::move(*file), context, true);
  if (!library) {
    llvm::consumeError(library.takeError());
    throw Error(fmt::format("'{}' is not NVIDIA's libdevice.10.bc, or is damaged", path));
  }
  return std::move(*library);
}

/// Answers libdevice's questions about how it is compiled. LLVM's own pass would make square roots
/// approximate, and only a global option changes that. Subnormals are kept, since one copy of a
/// function serves every kernel; inlined into a `fast` one, most of its operations flush anyway.
void answerReflection(llvm::Module& module, int architecture) {
  for (const char* name : {"__nvvm_reflect", "llvm.nvvm.reflect"}) {
    llvm::Function* reflect = module.getFunction(name);
    if (!reflect) continue;
    for (llvm::User* user : llvm::make_early_inc_range(reflect->users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      const auto* text =
          llvm::cast<llvm::GlobalVariable>(call->getArgOperand(0)->stripPointerCasts());
      const llvm::StringRef question =
          llvm::cast<llvm::ConstantDataArray>(text->getInitializer())->getAsCString();
      const int answer =
          question == "__CUDA_ARCH" ? 10 * architecture : int{question == "__CUDA_PREC_SQRT"};
      call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), answer));
      call->eraseFromParent();
    }
  }
}

/// A function that is called more often than this stays a function, for the sake of compile time.
bool isWorthInlining(const llvm::Function& function) {
  constexpr std::size_t kMostInstructions = 12000;
  if (function.hasFnAttribute(llvm::Attribute::NoInline)) return false;
  return std::size_t{function.getInstructionCount()} * function.getNumUses() <= kMostInstructions;
}

void linkLibdevice(Unit& unit, const std::string& path, int architecture) {
  llvm::Module& module = unit.module();
  if (std::ranges::none_of(module, isFromLibdevice)) return;
  std::unique_ptr<llvm::Module> library = openLibdevice(path, module.getContext());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  const bool failed =
      llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded);
  for (const llvm::Function& function : module) {
    if (isFromLibdevice(function) && (failed || function.isDeclaration())) {
      throw Error(fmt::format("libdevice.10.bc is damaged: it lacks {}", function.getName().str()));
    }
  }
  answerReflection(module, architecture);
  unit.run(kAfterReflection);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.getCallingConv() == llvm::CallingConv::PTX_Kernel)
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (!isWorthInlining(function)) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      llvm::InlineFunctionInfo info;
      llvm::InlineFunction(*llvm::cast<llvm::CallBase>(user), info);
    }
  }
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.hasInternalLinkage() && function.use_empty()) function.eraseFromParent();
  }
}

/// Zeroes the large local arrays that stay in memory by words. LLVM would go byte by byte.
void widenFill(llvm::MemSetInst& fill) {
  constexpr std::uint64_t kLeastLooped = 128;
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(fill.getLength());
  if (!length || length->getZExtValue() < kLeastLooped) return;
  llvm::IRBuilder<> b(&fill);
  if (fill.getValue() != b.getInt8(0)) return;
  const llvm::Align width =
      std::min(llvm::Align(16),
               llvm::commonAlignment(fill.getDestAlign().valueOrOne(), length->getZExtValue()));
  if (width.value() < 4) return;
  llvm::Type* word = llvm::FixedVectorType::get(b.getInt32Ty(), width.value() / 4);
  const auto [body, index] = llvm::SplitBlockAndInsertSimpleForLoop(
      b.getInt64(length->getZExtValue() / width.value()), fill.getIterator());
  b.SetInsertPoint(body);
  b.CreateAlignedStore(llvm::Constant::getNullValue(word), b.CreateGEP(word, fill.getDest(), index),
                       width);
  fill.eraseFromParent();
}

void widenFills(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::memset) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      widenFill(*llvm::cast<llvm::MemSetInst>(user));
    }
  }
}

/// The high halves of two words make one in a single instruction, which no back end finds.
void pairHighHalves(llvm::Module& module) {
  using namespace llvm::PatternMatch;
  constexpr std::uint32_t kHighHalf = 0xffff0000, kBytesOfHighHalves = 0x7632;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& pair : llvm::make_early_inc_range(llvm::instructions(function))) {
      Value *low = nullptr, *high = nullptr;
      if (!pair.getType()->isIntegerTy(32) ||
          !match(&pair, m_c_Or(m_LShr(m_Value(low), m_SpecificInt(16)),
                               m_And(m_Value(high), m_SpecificInt(kHighHalf)))))
        continue;
      llvm::IRBuilder<> b(&pair);
      pair.replaceAllUsesWith(b.CreateIntrinsic(llvm::Intrinsic::nvvm_prmt,
                                                {low, high, b.getInt32(kBytesOfHighHalves)}));
      pair.eraseFromParent();
    }
  }
}

/// The back end compares addresses in pairs. The driver optimises a function without its help too.
bool hasTooManyAddresses(const llvm::Function& function) {
  constexpr int kMostCompared = 400;
  const auto isComputedAddress = [](const llvm::Instruction& instruction) {
    const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
    return address && !address->hasAllConstantIndices();
  };
  return llvm::count_if(llvm::instructions(function), isComputedAddress) > kMostCompared;
}

/// Strength reduction walks the whole formula of each pair of addresses, and quotients make those
/// long. It can take a second over a convolution.
bool hasManyDivisions(const llvm::Function& function) {
  constexpr int kMostDivisions = 64;
  const auto divides = [](const llvm::Instruction& each) { return each.isIntDivRem(); };
  return llvm::count_if(llvm::instructions(function), divides) > kMostDivisions;
}

}  // namespace

std::string compileForGpu(std::span<const ir::Function> functions, const GpuOptions& options,
                          Form form) {
  invariant(form != Form::Object, "GPU code has no object form");
  const int architecture = knownArchitecture(options.architecture);
  const bool isForHopperAlone = options.isExact || std::ranges::any_of(functions, usesWarpGroups);
  const Machine machine{"nvptx64-nvidia-cuda",
                        fmt::format("sm_{}{}", architecture, isForHopperAlone ? "a" : ""),
                        ptxVersion(functions, architecture)};
  std::string code = Unit::compile(machine, form, [&](Unit& unit) {
    for (const ir::Function& function : functions)
      emitFunction(unit.module(), function, {architecture});
    unit.verify();
    unit.run(kCleaning);
    const bool isHuge = effortFor(unit.module()) == Effort::Least;
    spareDeepLoops(unit.module());
    if (!isHuge) unit.run(kBeforeInlining);
    pairSinesWithCosines(unit.module());
    linkLibdevice(unit, options.libdevice, architecture);
    unit.run(isHuge ? "globaldce" : kAfterInlining);
    widenFills(unit.module());
    avoidKnownFaults(unit.module());
    pairHighHalves(unit.module());
    if (std::ranges::any_of(unit.module(), hasManyDivisions)) unit.skipStrengthReduction();
    if (!isHuge && std::ranges::none_of(unit.module(), hasTooManyAddresses)) return;
    unit.hurryBackEnd();
    splitLongBlocks(unit.module());
  });
  return form == Form::Assembly ? respellForAssembler(code) : code;
}

}  // namespace ndk::codegen
