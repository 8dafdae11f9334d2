#include "compiler/codegen/common/print.h"

#include <llvm/IR/Module.h>

#include <algorithm>

namespace ndk::codegen {
namespace {

/// The length of the start of a C format that takes at most `count` arguments.
std::size_t lengthTaking(llvm::StringRef format, std::size_t count) {
  for (std::size_t at = format.find('%'); at != llvm::StringRef::npos;
       at = format.find('%', at + 2)) {
    if (!format.substr(at).starts_with("%%") && count-- == 0) return at;
  }
  return format.size();
}

void printOnGpu(Builder& b, llvm::StringRef format, Values arguments) {
  constexpr std::size_t kMostArguments = 32;
  const llvm::FunctionCallee vprintf =
      b.module().getOrInsertFunction("vprintf", b.getInt32Ty(), b.getPtrTy(), b.getPtrTy());
  while (!format.empty()) {
    const std::size_t count = std::min(arguments.size(), kMostArguments);
    const std::size_t length =
        count == arguments.size() ? format.size() : lengthTaking(format, count);
    Value* buffer =
        b.allocate(llvm::ArrayType::get(b.getInt64Ty(), std::max<std::size_t>(count, 1)));
    for (std::size_t i = 0; i < count; ++i)
      b.CreateStore(arguments[i], b.CreateConstGEP1_64(b.getInt64Ty(), buffer, i));
    Value* text = b.CreateAddrSpaceCast(b.constantData(format.take_front(length)), b.getPtrTy());
    b.CreateCall(vprintf, {text, buffer});
    format = format.drop_front(length);
    arguments = arguments.drop_front(count);
  }
}

}  // namespace

void emitPrint(Builder& b, llvm::StringRef format, Values arguments) {
  if (b.isGpu()) return printOnGpu(b, format, arguments);
  llvm::SmallVector<Value*> all{b.constantData(format)};
  llvm::append_range(all, arguments);
  auto* signature = llvm::FunctionType::get(b.getInt32Ty(), {b.getPtrTy()}, true);
  b.CreateCall(b.module().getOrInsertFunction("printf", signature), all)
      ->addFnAttr(llvm::Attribute::NoBuiltin);
}

}  // namespace ndk::codegen
