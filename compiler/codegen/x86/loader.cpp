#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <cmath>
#include <cstdio>
#include <cstring>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/math/vector_math.h"
#include "ndk/error.h"
#include "runtime/support/instruction_set.h"

namespace ndk::codegen {
namespace {

namespace orc = llvm::orc;

/// All that generated code may call: what the emitter asks for, and what LLVM turns that into.
orc::SymbolMap librarySymbols(orc::ExecutionSession& session) {
  orc::SymbolMap symbols;
  const auto add = [&](const char* name, auto* function) {
    symbols[session.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                     llvm::JITSymbolFlags::Exported};
  };
#define NDK_MATH(name, ...)                      \
  add(#name, static_cast<__VA_ARGS__>(&::name)); \
  add(#name "f", &::name##f);
#define NDK_UNARY(name) NDK_MATH(name, double (*)(double))
#define NDK_BINARY(name) NDK_MATH(name, double (*)(double, double))
  // clang-format off
  NDK_UNARY(floor) NDK_UNARY(ceil) NDK_UNARY(trunc) NDK_UNARY(rint) NDK_UNARY(sqrt) NDK_UNARY(cbrt)
  NDK_UNARY(exp) NDK_UNARY(exp2) NDK_UNARY(exp10) NDK_UNARY(expm1)
  NDK_UNARY(log) NDK_UNARY(log2) NDK_UNARY(log10) NDK_UNARY(log1p)
  NDK_UNARY(sin) NDK_UNARY(cos) NDK_UNARY(tan) NDK_UNARY(asin) NDK_UNARY(acos) NDK_UNARY(atan)
  NDK_UNARY(sinh) NDK_UNARY(cosh) NDK_UNARY(tanh) NDK_UNARY(asinh) NDK_UNARY(acosh) NDK_UNARY(atanh)
  NDK_UNARY(erf) NDK_UNARY(erfc) NDK_UNARY(tgamma) NDK_UNARY(lgamma)
  NDK_UNARY(j0) NDK_UNARY(j1) NDK_UNARY(y0) NDK_UNARY(y1)
  NDK_BINARY(pow) NDK_BINARY(atan2) NDK_BINARY(fmod)
  NDK_MATH(fma, double (*)(double, double, double))
  NDK_MATH(ldexp, double (*)(double, int))
  NDK_MATH(sincos, void (*)(double, double*, double*))
  // clang-format on
#undef NDK_BINARY
#undef NDK_UNARY
#undef NDK_MATH
                                          add("memcpy", &::memcpy);
  add("memmove", &::memmove);
  add("memset", &::memset);
  add("printf", &::printf);
  add("ndk_instruction_set_v1", &ndk_instruction_set_v1);
  for (const LibrarySymbol& symbol : vectorMathSymbols()) add(symbol.name, symbol.address);
  return symbols;
}

/// The code of one object file, in memory until this is destroyed. It needs none of LLVM's targets,
/// so a process that finds all its kernels in the cache never sets them up.
class LoadedObject {
 public:
  LoadedObject()
      : session_(checked(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        library_(session_.createBareJITDylib("kernel")) {
    session_.setErrorReporter(
        [this](llvm::Error error) { reported_ += llvm::toString(std::move(error)) + "; "; });
  }

  ~LoadedObject() { llvm::consumeError(session_.endSession()); }

  void add(const std::string& object) {
    check(library_.define(orc::absoluteSymbols(librarySymbols(session_))));
    check(layer_.add(library_, llvm::MemoryBuffer::getMemBufferCopy(object)));
  }

  rt::CpuEntry find(const std::string& name) {
    return checked(session_.lookup({&library_}, name)).toPtr<rt::CpuEntry>();
  }

 private:
  void check(llvm::Error error) const {
    if (error)
      throw Error("cannot load the kernel's machine code: " + reported_ +
                  llvm::toString(std::move(error)));
  }

  template <class T>
  T checked(llvm::Expected<T> result) const {
    check(result.takeError());
    return std::move(*result);
  }

  std::string reported_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& library_;
};

}  // namespace

void loadCpuVariant(rt::Variant& variant) {
  const auto object = std::make_shared<LoadedObject>();
  object->add(variant.code);
  std::vector<rt::HostFunction> entries;
  for (const std::string& name : variant.functions) {
    entries.emplace_back([object, entry = object->find(name)](
                             const std::uint64_t* words, const std::int64_t*, std::int64_t begin,
                             std::int64_t end,
                             const rt::StopFlag& stop) { entry(words, begin, end, &stop); });
  }
  variant.entries = std::move(entries);
}

}  // namespace ndk::codegen
