#include "compiler/driver/module.h"

#include "compiler/driver/compilation.h"
#include "compiler/driver/explain.h"
#include "compiler/driver/jit.h"
#include "compiler/driver/large_stack.h"
#include "runtime/exec/kernel.h"
#include "runtime/support/fork_delay.h"

namespace ndk::driver {

Module::Module(std::string fileName, std::string text, Options options) {
  const rt::ForkDelay delay;
  runOnLargeStack([&] {
    compilation_ =
        std::make_shared<Compilation>(std::move(fileName), std::move(text), std::move(options));
  });
}

std::size_t Module::kernelCount() const { return compilation_->checked().kernels.size(); }

const rt::Signature& Module::signature(std::size_t kernel) const {
  return compilation_->info(kernel).signature;
}

std::shared_ptr<rt::Kernel> Module::kernel(std::size_t kernel) const {
  const auto supply = [compilation = compilation_, kernel](rt::Target target,
                                                           const rt::DeviceInfo& device,
                                                           const rt::CallFacts& call) {
    return onLargeStack([&] { return variantFor(*compilation, kernel, target, device, call); });
  };
  return std::make_shared<rt::Kernel>(rt::Descriptor{signature(kernel), {}}, supply);
}

std::string Module::explain(std::size_t kernel, rt::Target target,
                            const rt::CallFacts* call) const {
  const rt::ForkDelay delay;
  return onLargeStack([&] { return driver::explain(*compilation_, kernel, target, call); });
}

std::vector<std::string> Module::takeWarnings() const { return compilation_->takeWarnings(); }

}  // namespace ndk::driver
